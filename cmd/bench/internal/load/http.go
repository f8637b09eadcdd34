//go:build linux

package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

// GetHello makes one HTTP/1 request, and expects the greeting.
func GetHello(url string) error { return getHello(&http.Transport{DisableKeepAlives: true}, url) }

func getHello(transport http.RoundTripper, url string) error {
	client := http.Client{Transport: transport, Timeout: patience}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || string(body) != peer.Hello) {
		return fmt.Errorf("wrong reply: %s with %d bytes, %.40q", response.Status, len(body), body)
	}
	return err
}

// An HTTP2Pool is a set of idle HTTP/2 connections to one server.
type HTTP2Pool struct {
	Addr  netip.AddrPort
	TLS   *tls.Config // nil for none
	conns []*http.ClientConn
}

// Grow adds n connections, each of which has had the greeting.
func (p *HTTP2Pool) Grow(n int) error {
	transport := &http.Transport{TLSClientConfig: p.TLS.Clone(), TLSHandshakeTimeout: patience, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	scheme := "http"
	if p.TLS != nil {
		scheme = "https"
	}
	for range n {
		c, err := transport.NewClientConn(context.Background(), scheme, p.Addr.String())
		if err != nil {
			return err
		}
		p.conns = append(p.conns, c)
		if err := getHello(c, fmt.Sprint(scheme, "://", p.Addr, "/")); err != nil {
			return err
		}
	}
	for _, c := range p.conns {
		if err := c.Err(); err != nil {
			return fmt.Errorf("an idle connection has ended: %w", err)
		}
	}
	return nil
}

// Close closes every connection.
func (p *HTTP2Pool) Close() {
	for _, c := range p.conns {
		c.Close()
	}
}
