package socket_test

import (
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor"
)

func TestTimeStampsThatNobodyReadsDoNotSpinAConnection(t *testing.T) {
	l, err := reactor.New()
	require.NoError(t, err)
	defer l.Close()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	u := &fileUser{t: t, loop: l}
	u.conn = l.Dial("tcp", ln.Addr().String(), u, &reactor.DialConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPING, unix.SOF_TIMESTAMPING_TX_SOFTWARE)
		})
	}})
	_, _ = u.conn.WriteString("question")
	u.until(func() bool { return l.Stats().BytesWritten > 0 })
	if err != nil {
		t.Skipf("this kernel has no time stamps: %v", err)
	}
	u.requireIdle()

	peer, err := ln.Accept()
	require.NoError(t, err)
	defer peer.Close()
	_, err = io.WriteString(peer, "answer")
	require.NoError(t, err)
	u.until(func() bool { return u.input.String() == "answer" })
}
