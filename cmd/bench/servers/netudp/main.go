// Netudp is the UDP echo peer on net.UDPConn, by the methods that allocate nothing.
package main

import (
	"flag"
	"log"
	"net"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

func serve() error {
	socket, err := net.ListenPacket("udp", *peer.Addr)
	if err != nil {
		return err
	}
	log.Println("listening on", socket.LocalAddr())
	c, datagram := socket.(*net.UDPConn), make([]byte, 64<<10)
	for {
		n, from, err := c.ReadFromUDPAddrPort(datagram)
		if err != nil {
			return err
		}
		_, _ = c.WriteToUDPAddrPort(datagram[:n], from) // the load notices a lost reply
	}
}

func main() {
	flag.Parse()
	log.Fatal(serve())
}
