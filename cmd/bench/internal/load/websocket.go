//go:build linux

package load

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
)

type webSocket struct {
	exact
	path string
}

// WebSocket upgrades a request for path, then sends binary messages of 64
// bytes and expects each back as one frame.
func WebSocket(path string) Protocol {
	const wholeBinary, masked, size = 0x82, 0x80, 64
	ws := &webSocket{path: path}
	for i := range variants {
		mask, payload := make([]byte, 4), make([]byte, size)
		rand.Read(mask)
		rand.Read(payload)
		ws.replies[i] = slices.Concat([]byte{wholeBinary, size}, payload)
		for j := range payload {
			payload[j] ^= mask[j%len(mask)]
		}
		ws.requests[i] = slices.Concat([]byte{wholeBinary, masked | size}, mask, payload)
	}
	return ws
}

func (ws *webSocket) open(c io.ReadWriter) error {
	_, err := fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ZXZsb29wIGJlbmNobWFyaw==\r\n\r\n", ws.path)
	if err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the upgrade was answered with %q", response.Status)
	}
	return nil
}
