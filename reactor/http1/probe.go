package http1

import "time"

// A client that has gone looks just like one that has only finished sending and
// awaits its reply. Only a write tells them apart: a closed socket answers it
// with a reset. So while a reply is pending after EOF, we now and then send a
// byte that is sure to come next anyway.

// statusLinePrefix begins every reply.
const statusLinePrefix = "HTTP/1.1 "

// probeDelays separate those bytes. The first lets a prompt reply leave in one piece.
var probeDelays = [...]time.Duration{200 * time.Millisecond, 100 * time.Millisecond, time.Second, 10 * time.Second}

func (c *conn) probeLater() {
	if c.state < closed && int(c.probes) < len(probeDelays) {
		c.prober = c.srv.loop.SetTimeout(probeDelays[c.probes], c.probe)
		c.probes++
	}
}

func (c *conn) probe() {
	// A failed write has aborted the connection, and OnClose follows.
	switch r := &c.first.reply; {
	case !r.started():
		_, _ = c.rc.WriteString(statusLinePrefix[c.sentAhead : c.sentAhead+1])
		c.sentAhead++
	case r.framing == chunks:
		_, _ = c.rc.WriteString("0") // A chunk's size may have leading zeros.
	}
	c.probeLater()
}

func (c *conn) stopProbing() {
	if c.prober != nil {
		c.prober.Stop()
	}
}
