// Gnet is the echo peer on github.com/panjf2000/gnet.
package main

import (
	"flag"
	"log"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"
)

var addr = flag.String("addr", "127.0.0.1:7000", "address to listen on")

type echo struct{ gnet.BuiltinEventEngine }

func (*echo) OnBoot(gnet.Engine) gnet.Action {
	log.Println("listening on", *addr)
	return gnet.None
}

func (*echo) OnTraffic(c gnet.Conn) gnet.Action {
	data, err := c.Next(-1)
	if err == nil {
		_, err = c.Write(data)
	}
	if err != nil {
		return gnet.Close
	}
	return gnet.None
}

func main() {
	flag.Parse()
	// With SO_REUSEPORT the event loop accepts by itself, which on one core
	// saves a hand-over for each connection.
	log.Fatal(gnet.Run(new(echo), "tcp://"+*addr,
		gnet.WithMulticore(true), gnet.WithReusePort(true), gnet.WithLogLevel(logging.ErrorLevel)))
}
