package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/evloop/evloop/reactor/daemon"
)

// checkUpstream finds at start-up the mistakes that would fail every client.
// It does not look the host up, since the upstream may come and go.
func checkUpstream(to, addr string) error {
	if to == "" {
		return errors.New("-to is required: the host:port to relay to")
	}
	if strings.ContainsAny(to, "/ \t") {
		return fmt.Errorf("-to %q: want host:port alone, with no scheme, path or space", to)
	}
	host, port, err := splitAddress(to)
	if err != nil {
		return fmt.Errorf("-to: %w", err)
	}
	if port == 0 {
		return fmt.Errorf("-to %s: missing port", to)
	}
	if ownHost, ownPort, _ := splitAddress(addr); port == ownPort && reaches(host, ownHost) {
		return fmt.Errorf("-to %s is the proxy's own address", to)
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	port, err = net.LookupPort("tcp", service)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return host, port, err
}

// reaches reports whether dialing host plainly leads to a listener on ownHost.
func reaches(host, ownHost string) bool {
	if isWildcard(host) {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, ownHost) || ip.IsLoopback() && isWildcard(ownHost)
}

func isWildcard(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "" || ip.IsUnspecified()
}

// loadTLS returns nil if neither file is given. SIGHUP has them read again.
func loadTLS(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("-cert and -key must be given together")
	}
	config, err := daemon.TLSConfig(context.Background(), certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("-cert %s, -key %s: %w", certFile, keyFile, err)
	}
	return config, nil
}
