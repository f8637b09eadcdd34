package poller

import (
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The kinds of completion.
const (
	requestKey = iota
	wakeKey
	alarmKey
)

var procGetCompletions = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetQueuedCompletionStatusEx")

// A completion is an OVERLAPPED_ENTRY.
type completion struct {
	key        uintptr
	overlapped *windows.Overlapped
	_          uintptr
	_          uint32
}

// A port is a completion port with an alarm. The port's own timeout counts in ticks
// of about 16 ms, so the alarm is a Go timer, which the runtime makes much finer.
type port struct {
	handle windows.Handle
	alarm  *time.Timer
	armed  time.Time // when the alarm will ring; zero if it will not

	mu     sync.Mutex // keeps the alarm off a handle that has been closed
	closed bool
}

func (p *port) open() (err error) {
	p.handle, err = windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 0)
	if err != nil {
		return os.NewSyscallError("CreateIoCompletionPort", err)
	}
	p.alarm = time.AfterFunc(time.Hour, p.ring)
	p.alarm.Stop()
	return nil
}

func (p *port) close() error {
	p.alarm.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return os.NewSyscallError("CloseHandle", windows.CloseHandle(p.handle))
}

func (p *port) post(key uintptr) error {
	return os.NewSyscallError("PostQueuedCompletionStatus", windows.PostQueuedCompletionStatus(p.handle, 0, key, nil))
}

func (p *port) ring() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed && p.post(alarmKey) != nil {
		p.alarm.Reset(time.Millisecond) // the kernel is short of memory
	}
}

// ringBy makes the alarm ring no later than deadline, unless that has passed.
// An earlier setting is left alone: one early ring is cheaper than setting it for each wait.
func (p *port) ringBy(deadline time.Time) (passed bool) {
	left := time.Until(deadline)
	switch {
	case deadline.IsZero():
		p.alarm.Stop()
		p.armed = deadline
	case left <= 0:
		return true
	case p.armed.IsZero() || deadline.Before(p.armed):
		p.alarm.Reset(left)
		p.armed = deadline
	}
	return false
}

// take fills room with completions and returns that part. With block it waits for the first.
func (p *port) take(room []completion, block bool) ([]completion, error) {
	var timeout, n uint32
	if block {
		timeout = windows.INFINITE
	}
	ok, _, errno := syscall.SyscallN(procGetCompletions.Addr(), uintptr(p.handle),
		uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)), uintptr(unsafe.Pointer(&n)), uintptr(timeout), 0)
	switch {
	case int32(ok) != 0:
		return room[:n], nil
	case errno == windows.WAIT_TIMEOUT:
		return nil, nil
	}
	return nil, os.NewSyscallError("GetQueuedCompletionStatusEx", errno)
}
