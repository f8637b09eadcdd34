package websocket

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

// longestRefusal is how much of a refusal's body is kept.
const longestRefusal = 4 << 10

// DialConfig configures [Dial].
type DialConfig struct {
	Config // AllowOrigin is not used

	// Header is sent with the handshake, as for Authorization, Cookie or Origin.
	Header http.Header
	// Timeout is how long the server may stay silent during the handshake. The default is 30 s, and a
	// negative value turns it off. To bound the whole of Dial, give its context a deadline.
	Timeout time.Duration
	// Dial configures the socket. Its TLS field is used only for wss, and nil trusts the system's roots.
	Dial reactor.DialConfig
}

// A RefusalError is a server's answer to [Dial] that is not 101. It matches [ErrHandshake].
type RefusalError struct {
	Status int
	Header http1.Fields
	Body   []byte // up to 4 KiB of it
}

// Error gives the status.
func (e *RefusalError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%v: status %d %s", ErrHandshake, e.Status, http.StatusText(e.Status)))
}

// Unwrap returns [ErrHandshake].
func (e *RefusalError) Unwrap() error { return ErrHandshake }

// Dial connects to a ws or wss URL. It never blocks. h gets OnOpen when the server has agreed. If the dial fails,
// h gets only OnClose, with the cause. That is a [*RefusalError] for any status but 101; redirects are not followed.
// A user and password in the URL are sent as basic authentication. A nil cfg means the defaults.
//
// ctx cancels the handshake, and has no effect on a connection that has opened.
func Dial(ctx context.Context, l *reactor.Loop, rawURL string, h Handler, cfg *DialConfig) {
	l.CheckGoroutine("websocket.Dial")
	d := &dial{handler: h}
	if cfg != nil {
		d.cfg = *cfg
	}
	d.terms = newTerms(l, &d.cfg.Config)
	d.terms.client = true
	req, err := d.request(rawURL)
	if err != nil {
		l.NextTick(func() { d.fail(err) })
		return
	}
	client := http1.NewClient(l, &http1.ClientConfig{Dial: d.cfg.Dial, Timeout: limit(d.cfg.Timeout, 30*time.Second, never)})
	d.call = client.Do(ctx, req, d.finish)
}

// A dial is a client's handshake.
type dial struct {
	cfg         DialConfig
	handler     Handler
	terms       terms
	compression *compression
	key         string
	call        *http1.Call
	refusal     *RefusalError
}

func (d *dial) request(rawURL string) (req http1.ClientRequest, err error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil {
		return req, err
	}
	switch u.Scheme {
	case "ws", "wss":
		u.Scheme = "http" + u.Scheme[len("ws"):]
	case "http", "https": // as browsers allow
	default:
		return req, &url.Error{Op: "dial", URL: u.Redacted(), Err: errors.New("the URL must begin with ws:// or wss://")}
	}
	nonce := make([]byte, nonceSize)
	rand.Read(nonce)
	d.key = base64.StdEncoding.EncodeToString(nonce)

	header := http.Header{}
	for name, values := range d.cfg.Header {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	header.Set("Upgrade", "websocket")
	header.Set("Connection", "close") // after a refusal; the client puts Upgrade in its place
	// Letter case should not matter, but some servers know only the RFC's spelling, which Header.Set would change.
	setAsSpelled := func(name, value string) {
		header.Del(name)
		if value != "" {
			header[name] = []string{value}
		}
	}
	setAsSpelled("Sec-WebSocket-Version", version)
	setAsSpelled("Sec-WebSocket-Key", d.key)
	setAsSpelled(extensionsHeader, deflateOffer(&d.cfg.Config))
	d.cfg.Subprotocols = append(slices.Clone(d.cfg.Subprotocols), listOf(header.Values(subprotocolHeader))...)
	setAsSpelled(subprotocolHeader, strings.Join(d.cfg.Subprotocols, ", "))
	return http1.ClientRequest{URL: u.String(), Header: header, OnReply: d.replied, OnBody: d.explained}, nil
}

func (d *dial) replied(reply *http1.Reply) {
	if reply.Status != http.StatusSwitchingProtocols {
		d.refusal = &RefusalError{Status: reply.Status, Header: reply.Header}
	}
}

func (d *dial) explained(piece []byte) {
	r := d.refusal
	r.Body = append(r.Body, piece[:min(len(piece), longestRefusal-len(r.Body))]...)
	if len(r.Body) == longestRefusal {
		d.call.Cancel()
	}
}

func (d *dial) finish(reply *http1.Reply, err error) {
	switch {
	case d.refusal != nil: // whatever became of its body
		err = d.refusal
	case err == nil:
		err = d.agree(reply.Header)
		if err == nil {
			reply.Conn.HandOver(newReceiver(d.handler, d.terms, d.compression))
			return
		}
		err = fmt.Errorf("%w: %w", ErrHandshake, err)
		reply.Conn.Abort(err)
	}
	d.fail(err)
}

func (d *dial) fail(err error) { newReceiver(d.handler, d.terms, nil).OnClose(nil, err) }

// agree checks the server's answer (RFC 6455, section 4.1), and sets the connection up as that says.
func (d *dial) agree(answer http1.Fields) error {
	chosen := strings.Join(listOf(answer.Values(subprotocolHeader)), ", ")
	d.terms.subprotocol = chosen
	extensions := listOf(answer.Values(extensionsHeader))
	switch {
	case !slices.Equal(answer.Values("Sec-WebSocket-Accept"), []string{acceptKey(d.key)}):
		return errors.New("the server's Sec-WebSocket-Accept does not match our key")
	case chosen != "" && !slices.Contains(d.cfg.Subprotocols, chosen):
		return fmt.Errorf("the server chose the subprotocol %q, which was not offered", chosen)
	case len(extensions) == 0:
		return nil
	case len(extensions) > 1 || !d.cfg.Compress:
		return fmt.Errorf("the server chose the extensions %q, which were not offered", extensions)
	}
	agreed, err := parseExtension(extensions[0], false)
	if err == nil {
		d.compression = newCompression(agreed.client, agreed.server, &d.cfg.Config)
	}
	return err
}
