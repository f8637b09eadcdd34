package poller_test

import (
	"fmt"
	"log"
	"net"
	"time"

	"github.com/evloop/evloop/poller"
)

func Example() {
	p, err := poller.New()
	if err != nil {
		log.Fatal(err)
	}
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	const listenerToken = 42
	raw, _ := ln.SyscallConn()
	_ = raw.Control(func(fd uintptr) { err = p.Add(int(fd), listenerToken, poller.Read) })
	if err != nil {
		log.Fatal(err)
	}
	defer ln.Close()
	defer p.Close()

	events := make([]poller.Event, 8)
	n, err := p.Wait(events, time.Now().Add(250*time.Microsecond))
	fmt.Println("before a client connects:", n, err)

	if client, err := net.Dial("tcp", ln.Addr().String()); err == nil {
		defer client.Close()
	}
	n, err = p.Wait(events, time.Time{})
	fmt.Println("after:", n, err)
	fmt.Println("token:", events[0].Token, "readable:", events[0].Ready&poller.Readable != 0)
	// Output:
	// before a client connects: 0 <nil>
	// after: 1 <nil>
	// token: 42 readable: true
}
