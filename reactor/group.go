package reactor

import (
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/crew"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// This file is the loop's and the listener's part in package group. The methods of insides implement seam.Insides.

func (l *insides) EndTogether(others []seam.Loop, shutDown func() bool) {
	var loops []crew.Loop
	for _, each := range append(slices.Clip(others), (*Loop)(l)) {
		loops = append(loops, (*insides)(each.(*Loop)))
	}
	for i, member := range crew.New(loops, shutDown) {
		loops[i].(*insides).member = member
	}
}

func (l *insides) Leave() {
	l.member.Leave()
	l.member = nil
}

func (l *insides) Nudge()         { l.inbox.Nudge() }
func (l *insides) HasPosts() bool { return l.inbox.HasPosts() }

func (*insides) Share(original seam.Listener, adopt func(net.Listener) (seam.Listener, error)) (seam.Listener, error) {
	first := original.(*Listener)
	adopted, err := adopt(lentListener{first: first})
	if err != nil {
		return nil, err
	}
	if first.seat == nil {
		first.seat = crew.NewSeat(first, first.maxConns)
	}
	ln := adopted.(*Listener)
	ln.shared, ln.seat = first.shared, first.seat.Add(ln, ln.maxConns)
	if !ln.seat.IsDealer() {
		ln.stopWatching()
	}
	return ln, nil
}

// A lentListener is as much of a net.Listener as adopting needs.
type lentListener struct {
	net.Listener // nil
	first        *Listener
}

func (ln lentListener) Addr() net.Addr { return ln.first.addr }

func (ln lentListener) SyscallConn() (syscall.RawConn, error) {
	return ln.first.origin.loop.driver.RawConn(ln.first.fd), nil
}

// acceptAndDeal is acceptOne for a listener that shares its clients with other loops.
func (ln *Listener) acceptAndDeal(mayWait bool) error {
	l := ln.origin.loop
	fd, peer, err := -1, netip.AddrPort{}, errNoRoom
	to := ln.seat.Deal(l.shutdown.active, func(room bool) bool {
		if room || !mayWait {
			fd, peer, err = l.driver.Accept(ln.fd, &ln.options)
		}
		return err == nil
	})
	switch {
	case err != nil:
	case to == nil:
		ln.refuse(fd)
	case to == ln.seat:
		ln.admitDealt(fd, peer)
	default:
		ln.retryDelay = 0
		ln.handTo(to.Listener, l.driver.Detach(fd), peer)
	}
	return err
}

func (ln *Listener) handTo(other *Listener, client seam.Detached, peer netip.AddrPort) {
	ours, theirs := ln.origin.loop, other.origin.loop
	accepted := theirs.post(func() { other.admitDealt(client.AttachTo(theirs.driver), peer) })
	if !accepted { // that loop has been closed
		ours.driver.CloseSocket(client.AttachTo(ours.driver), true)
	}
}

// admitDealt serves a client that was dealt to ln, also if ln has closed meanwhile.
func (ln *Listener) admitDealt(fd int, peer netip.AddrPort) {
	ln.seat.Arrived()
	admitted := false
	if l := ln.origin.loop; l.refusal() == nil {
		admitted = ln.admit(fd, peer)
	} else {
		l.driver.CloseSocket(fd, true)
	}
	if !admitted {
		ln.freeSeat()
	}
}

// freeSeat tells the dealers that ln has room for one more client.
func (ln *Listener) freeSeat() {
	for _, dealer := range ln.seat.Left() {
		dealer.Listener.origin.loop.post(dealer.Listener.watchAgain)
	}
}

// askNextToEvict passes a request for room from loop to loop, until one has made some or it is back at asker.
func (ln *Listener) askNextToEvict(asker *Listener) {
	next := ln.seat.Next().Listener
	if next == asker {
		return
	}
	next.origin.loop.post(func() {
		evicted := next.evictOne()
		if !evicted {
			next.askNextToEvict(asker)
		}
	})
}
