package socket

import (
	"maps"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func init() { maps.Copy(platforms, standIns) }

func TestConnectIsInProgressUntilItIsAnsweredWhateverControlDid(t *testing.T) {
	r := newRig(t, host)
	ln := r.foreignListener("tcp", anyPort)
	require.NoError(t, syscall.Listen(sockettest.Descriptor(t, ln.(syscall.Conn)), 0)) // one client fills it, and it then ignores a SYN
	r.dial(ln.Addr())
	sockettest.AwaitReadable(t, sockettest.Descriptor(t, ln.(syscall.Conn)))
	r.promptly(func() {
		fd, err := r.Connect(ln.Addr(), controlled(sockettest.SetBlocking))
		if assert.NoError(t, err) {
			assert.ErrorIs(t, r.ConnectResult(r.own(fd)), syscall.EINPROGRESS)
		}
	})
}
