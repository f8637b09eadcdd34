package poller

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Winsock's sockets belong to the driver \Device\Afd. Its poll request, which select itself uses, can be
// overlapped, and so turns readiness into a completion. libuv, mio and wepoll rely on the same request.

const ioctlPoll = 0x00012024

// afdEvents are the conditions that a poll request asks for, and reports.
type afdEvents uint32

const (
	afdReceive     afdEvents = 0x001
	afdSend        afdEvents = 0x004
	afdDisconnect  afdEvents = 0x008 // the peer's FIN
	afdAbort       afdEvents = 0x010
	afdLocalClose  afdEvents = 0x020
	afdAccept      afdEvents = 0x080
	afdConnectFail afdEvents = 0x100

	afdInput   = afdReceive | afdDisconnect | afdAccept
	afdFailure = afdAbort | afdConnectFail
)

func afdMask(i Interest) afdEvents {
	mask := afdFailure | afdLocalClose
	if i&Read != 0 {
		mask |= afdInput
	}
	if i&Write != 0 {
		mask |= afdSend
	}
	return mask
}

func (e afdEvents) readiness() (r Ready) {
	if e&afdFailure != 0 {
		return Readable | Writable | Failed
	}
	if e&afdInput != 0 {
		r |= Readable
	}
	if e&afdSend != 0 {
		r |= Writable
	}
	return r
}

// pollInfo is AFD_POLL_INFO with room for one socket. The answer overwrites the question.
type pollInfo struct {
	timeout   int64
	count     uint32
	exclusive uint32
	socket    windows.Handle
	events    afdEvents
	status    windows.NTStatus
	_         [8 - unsafe.Sizeof(uintptr(0))]byte // C rounds the size up to 8 on 32-bit systems too
}

// A request is one poll of one socket. The kernel writes to it until its completion has been collected.
type request struct {
	overlapped windows.Overlapped
	info       pollInfo
	mask       afdEvents // what was asked for
	watch      *watch    // nil once it is cancelled
}

// A device is one handle to the driver, through which requests complete on a port.
type device struct {
	handle  windows.Handle
	sockets int
}

// socketsPerDevice keeps cancelling cheap: the kernel searches all of a handle's requests for the one to cancel.
const socketsPerDevice = 32

func openDevice(port windows.Handle) (*device, error) {
	name, err := windows.NewNTUnicodeString(`\Device\Afd\Evloop`)
	if err != nil {
		return nil, err
	}
	attributes := windows.OBJECT_ATTRIBUTES{ObjectName: name}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	d := new(device)
	err = windows.NtCreateFile(&d.handle, windows.SYNCHRONIZE, &attributes, new(windows.IO_STATUS_BLOCK), nil, 0,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE, windows.FILE_OPEN, 0, 0, 0)
	if err != nil {
		return nil, os.NewSyscallError("NtCreateFile", err)
	}
	if _, err := windows.CreateIoCompletionPort(d.handle, port, requestKey, 0); err != nil {
		_ = windows.CloseHandle(d.handle)
		return nil, os.NewSyscallError("CreateIoCompletionPort", err)
	}
	return d, nil
}

// submit starts r. Unless it fails, one completion follows, even if the socket is ready already.
func (d *device) submit(r *request, socket windows.Handle) error {
	r.overlapped = windows.Overlapped{}
	r.info = pollInfo{timeout: math.MaxInt64, count: 1, socket: socket, events: r.mask}
	info, size := (*byte)(unsafe.Pointer(&r.info)), uint32(unsafe.Sizeof(r.info))
	var written uint32
	err := windows.DeviceIoControl(d.handle, ioctlPoll, info, size, info, size, &written, &r.overlapped)
	if errors.Is(err, windows.ERROR_IO_PENDING) {
		return nil
	}
	return err
}

// cancel hastens r's completion.
func (d *device) cancel(r *request) {
	_ = windows.CancelIoEx(d.handle, &r.overlapped) // fails if it has completed already
}

// answer returns what a completed request found.
func (r *request) answer() afdEvents {
	switch status := windows.NTStatus(r.overlapped.Internal); {
	case status == windows.STATUS_CANCELLED:
		return 0
	case status != windows.STATUS_SUCCESS:
		return afdAbort
	case r.info.count == 0:
		return 0
	}
	return r.info.events
}

// baseSocket returns the driver's own handle for fd, which differs if other software has wrapped Winsock.
func baseSocket(fd int) (windows.Handle, error) {
	const socketType = 0x1008 // SO_TYPE
	handle := windows.Handle(fd)
	if _, err := windows.GetsockoptInt(handle, windows.SOL_SOCKET, socketType); err != nil {
		if _, err := windows.GetFileType(handle); err != nil || fd < 0 {
			return 0, os.NewSyscallError("poll", syscall.EBADF)
		}
		return 0, fmt.Errorf("only sockets can be polled on Windows: %w", errors.ErrUnsupported)
	}
	return unwrapSocket(handle, askForHandle)
}

const (
	sioBaseHandle    = 0x48000022 // the handle under all layers
	sioBSPHandlePoll = 0x4800001d // the handle that the next layer down would poll
	mostLayers       = 16
)

// unwrapSocket asks for the base handle. Some VPNs and filters make that request fail, so it then steps
// down one layer and asks again. If no layer answers it, the lowest handle is the best there is.
func unwrapSocket(socket windows.Handle, ask func(windows.Handle, uint32) (windows.Handle, error)) (windows.Handle, error) {
	for layer := range mostLayers {
		base, baseErr := ask(socket, sioBaseHandle)
		if baseErr == nil {
			return base, nil
		}
		lower, err := ask(socket, sioBSPHandlePoll)
		if err != nil || lower == socket {
			if layer == 0 {
				return 0, baseErr
			}
			break
		}
		socket = lower
	}
	return socket, nil
}

func askForHandle(socket windows.Handle, request uint32) (answer windows.Handle, err error) {
	var size uint32
	err = windows.WSAIoctl(socket, request, nil, 0, (*byte)(unsafe.Pointer(&answer)), uint32(unsafe.Sizeof(answer)), &size, nil, 0)
	return answer, os.NewSyscallError("WSAIoctl", err)
}
