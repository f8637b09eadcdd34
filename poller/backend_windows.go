package poller

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// backend keeps one poll request in flight for each socket. A request answers once, and the
// next is made just before the following wait, which is what makes the events level-triggered.
type backend struct {
	port    port
	watches map[int]*watch
	stale   []*watch // those that may need a new request before the next wait

	devices  []*device
	roomy    []*device // those that can take another socket
	inFlight map[*windows.Overlapped]*request
	spare    []*request
	taken    []completion
}

// A watch is one registered socket.
type watch struct {
	socket   windows.Handle
	device   *device // nil once it is removed
	token    Token
	interest Interest
	request  *request // in flight, or nil
	stale    bool     // it is listed in backend.stale
}

// startWinsock is for a program that does not import package net. Winsock stays started until the process ends.
var startWinsock = sync.OnceValue(func() error { return windows.WSAStartup(0x202, new(windows.WSAData)) })

func (b *backend) open() error {
	if err := startWinsock(); err != nil {
		return os.NewSyscallError("WSAStartup", err)
	}
	b.watches, b.inFlight = map[int]*watch{}, map[*windows.Overlapped]*request{}
	return b.port.open()
}

// close waits for the cancelled requests, whose memory the kernel may write to until then.
func (b *backend) close() (err error) {
	for _, w := range b.watches {
		b.cancel(w)
	}
	for events := make([]Event, socketsPerDevice); len(b.inFlight) > 0 && err == nil; {
		_, _, err = b.collect(events, true)
	}
	for _, d := range b.devices {
		_ = windows.CloseHandle(d.handle)
	}
	return errors.Join(err, b.port.close())
}

func (b *backend) wake() error { return b.port.post(wakeKey) }

func (b *backend) add(fd int, t Token, i Interest) error {
	if b.watches[fd] != nil {
		return os.NewSyscallError("poll", syscall.EEXIST)
	}
	socket, err := baseSocket(fd)
	if err != nil {
		return err
	}
	d, err := b.joinDevice()
	if err != nil {
		return err
	}
	b.watches[fd] = &watch{socket: socket, device: d}
	return b.modify(fd, t, i)
}

// modify costs no system call: the request is replaced, if need be, before the next wait.
func (b *backend) modify(fd int, t Token, i Interest) error {
	w := b.watches[fd]
	if w == nil {
		return os.NewSyscallError("poll", syscall.ENOENT)
	}
	w.token, w.interest = t, i
	b.markStale(w)
	return nil
}

func (b *backend) remove(fd int) error {
	w := b.watches[fd]
	if w == nil {
		return os.NewSyscallError("poll", syscall.ENOENT)
	}
	delete(b.watches, fd)
	b.cancel(w)
	b.leaveDevice(w.device)
	w.device = nil
	return nil
}

func (b *backend) joinDevice() (*device, error) {
	if len(b.roomy) == 0 {
		d, err := openDevice(b.port.handle)
		if err != nil {
			return nil, err
		}
		b.devices, b.roomy = append(b.devices, d), append(b.roomy, d)
	}
	d := b.roomy[len(b.roomy)-1]
	d.sockets++
	if d.sockets == socketsPerDevice {
		b.roomy = b.roomy[:len(b.roomy)-1]
	}
	return d, nil
}

func (b *backend) leaveDevice(d *device) {
	if d.sockets == socketsPerDevice {
		b.roomy = append(b.roomy, d)
	}
	d.sockets--
}

func (b *backend) markStale(w *watch) {
	if !w.stale {
		w.stale = true
		b.stale = append(b.stale, w)
	}
}

func (b *backend) cancel(w *watch) {
	if r := w.request; r != nil {
		w.device.cancel(r)
		r.watch, w.request = nil, nil
	}
}

func (b *backend) poll(events []Event) (n int, woken bool, err error) {
	return b.wait(events, time.Unix(0, 0))
}

func (b *backend) wait(events []Event, deadline time.Time) (n int, woken bool, err error) {
	for {
		n = b.renew(events)
		if n == len(events) {
			return n, woken, nil
		}
		block := n == 0 && !woken && !b.port.ringBy(deadline)
		more, wokenNow, err := b.collect(events[n:], block)
		n, woken = n+more, woken || wokenNow
		// If completions that are no events took every slot, the caller's may be waiting behind them.
		full := len(b.taken) == len(events)
		if n > 0 || err != nil || !full && len(b.stale) == 0 && (woken || !block) {
			return n, woken, err
		}
	}
}

// renew gives each stale watch the request that it needs. One for which the
// kernel refuses has failed: like any lasting condition, that is reported by every wait.
func (b *backend) renew(events []Event) (refused int) {
	stale := b.stale
	b.stale = b.stale[:0]
	for i, w := range stale {
		stale[i], w.stale = nil, false
		mask := afdMask(w.interest)
		if w.device == nil || w.request != nil && w.request.mask&mask == mask {
			continue // an answer that is no longer wanted is dropped when it comes
		}
		b.cancel(w)
		if b.submit(w, mask) == nil {
			continue
		}
		if w.interest != 0 {
			b.markStale(w)
			if refused < len(events) {
				events[refused] = Event{w.token, afdAbort.readiness()}
				refused++
			}
		}
	}
	return refused
}

func (b *backend) submit(w *watch, mask afdEvents) error {
	if len(b.spare) == 0 {
		b.spare = append(b.spare, new(request))
	}
	r := b.spare[len(b.spare)-1]
	r.mask = mask
	if err := w.device.submit(r, w.socket); err != nil {
		return err
	}
	b.spare = b.spare[:len(b.spare)-1]
	b.inFlight[&r.overlapped], r.watch, w.request = r, w, r
	return nil
}

// collect takes completions from the port once, and turns them into events.
func (b *backend) collect(events []Event, block bool) (n int, woken bool, err error) {
	if cap(b.taken) < len(events) {
		b.taken = make([]completion, len(events))
	}
	taken, err := b.port.take(b.taken[:len(events)], block)
	b.taken = b.taken[:len(taken)]
	for _, c := range taken {
		switch c.key {
		case wakeKey:
			woken = true
		case alarmKey:
			b.port.armed = time.Time{}
		default:
			if event := b.complete(b.inFlight[c.overlapped]); event.Ready != 0 {
				events[n] = event
				n++
			}
		}
	}
	return n, woken, err
}

// complete retires r, and returns the part of its answer that is still wanted.
func (b *backend) complete(r *request) Event {
	delete(b.inFlight, &r.overlapped)
	b.spare = append(b.spare, r)
	w := r.watch
	if w == nil {
		return Event{}
	}
	r.watch, w.request = nil, nil
	answer := r.answer() & afdMask(w.interest)
	if answer&afdLocalClose != 0 {
		return Event{} // it was closed without Remove, and its handle may be another's by now
	}
	if w.interest != 0 || answer == 0 { // with no interest, a failure is reported once
		b.markStale(w)
	}
	return Event{w.token, answer.readiness()}
}
