package poller

import (
	"errors"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"
)

// What the shared tests need from the system, and the tests of the requests behind the events.

const (
	errWouldBlock = windows.WSAEWOULDBLOCK
	errReset      = windows.WSAECONNRESET
)

var (
	errCannotBePolled = errors.ErrUnsupported

	socketPair = tcpPair
	pairs      = []func(*testing.T) (*end, *end){tcpPair}
)

func handle(fd int) syscall.Handle { return syscall.Handle(fd) }
func closeDescriptor(fd int) error { return syscall.Closesocket(handle(fd)) }

func setNonblocking(fd int) error {
	const fionbio = 0x8004667e
	on := uint32(1)
	ioctlsocket := windows.NewLazySystemDLL("ws2_32.dll").NewProc("ioctlsocket")
	if failed, _, err := ioctlsocket.Call(uintptr(fd), fionbio, uintptr(unsafe.Pointer(&on))); int32(failed) != 0 {
		return err
	}
	return nil
}

func read(fd int, p []byte) (int, error) {
	var n, flags uint32
	err := syscall.WSARecv(handle(fd), &syscall.WSABuf{Len: uint32(len(p)), Buf: &p[0]}, 1, &n, &flags, nil, nil)
	if n == 0 && err == nil { // Wine gives a reset as the end of the input, and tells only a sender
		if _, err := write(fd, nil); errors.Is(err, errReset) {
			return 0, err
		}
	}
	return int(n), err
}

func write(fd int, p []byte) (int, error) {
	var n uint32
	err := syscall.WSASend(handle(fd), &syscall.WSABuf{Len: uint32(len(p)), Buf: unsafe.SliceData(p)}, 1, &n, 0, nil, nil)
	return int(n), err
}

func duplicate(fd int) (int, error) {
	var info windows.WSAProtocolInfo
	if err := windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info); err != nil {
		return -1, err
	}
	twin, err := windows.WSASocket(-1, -1, -1, &info, 0, windows.WSA_FLAG_OVERLAPPED)
	return int(twin), err
}

func TestSocketsShareDevicesAndCloseCollectsEveryRequest(t *testing.T) {
	p := newPoller(t)
	r := rig{p, t}
	var peers []*end
	for token := range Token(socketsPerDevice + 1) {
		ours, peer := tcpPair(t)
		r.add(ours.fd, token, Read)
		require.NoError(t, p.Remove(ours.fd))
		r.add(ours.fd, token, Read)
		peers = append(peers, peer)
	}
	r.requireQuiet()
	assert.Len(t, p.backend.devices, 2)
	assert.Len(t, p.backend.inFlight, len(peers))

	peers[socketsPerDevice].send("x")
	assert.Equal(t, Event{socketsPerDevice, Readable}, r.next())
	require.NoError(t, p.Close())
	assert.Empty(t, p.backend.inFlight)
}

func TestSocketClosedWithoutRemoveDoesNotSpin(t *testing.T) {
	r := rig{newPoller(t), t}
	ours, _ := tcpPair(t)
	r.add(ours.fd, 1, Read)
	r.requireQuiet()
	fd := ours.fd
	ours.close()
	r.requireQuiet()
	require.NoError(t, r.Remove(fd))
}

func TestRefusedRequestFailsOneSocketAndStarvesNoOther(t *testing.T) {
	r := rig{newPoller(t), t}
	gone, _ := tcpPair(t)
	other, _ := tcpPair(t)
	r.add(gone.fd, 1, Read)
	r.add(other.fd, 2, Write)
	gone.close() // before its first request
	assert.ElementsMatch(t, []Event{{1, Readable | Writable | Failed}, {2, Writable}}, r.waitUntil(time.Now().Add(patience)))
}

func TestSocketIsFoundUnderLayersThatHideTheBaseHandle(t *testing.T) {
	type handles = map[windows.Handle]windows.Handle
	for name, c := range map[string]struct {
		base, lower handles
		want        windows.Handle
	}{
		"no filter":            {base: handles{1: 9}, want: 9},
		"two filters":          {base: handles{3: 9}, lower: handles{1: 2, 2: 3}, want: 9},
		"no layer has a base":  {lower: handles{1: 2, 2: 2}, want: 2},
		"nothing is answered":  {},
		"it names only itself": {lower: handles{1: 1}},
	} {
		got, err := unwrapSocket(1, func(socket windows.Handle, request uint32) (windows.Handle, error) {
			if answer := (map[uint32]handles{sioBaseHandle: c.base, sioBSPHandlePoll: c.lower})[request][socket]; answer != 0 {
				return answer, nil
			}
			return 0, windows.WSAEOPNOTSUPP
		})
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want == 0, err != nil, name)
	}
}
