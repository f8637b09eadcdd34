// Command idler serves a greeting with evloop or with net/http, so that a test can compare what idle connections cost.
// For each line of its input it collects the garbage, and prints that line and the bytes of heap and stack in use.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

const greeting = "Hello, World!"

func main() {
	server := flag.String("server", "evloop", "evloop or net/http")
	cert, key := flag.String("cert", "", "PEM file, for TLS"), flag.String("key", "", "PEM file")
	flag.Parse()
	var secure *tls.Config
	if *cert != "" {
		pair, err := tls.LoadX509KeyPair(*cert, *key)
		if err != nil {
			log.Fatal(err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}}
	}
	serve := map[string]func(*tls.Config) error{"evloop": serveOnLoop, "net/http": serveWithNetHTTP}[*server]
	go func() { log.Fatal(serve(secure)) }()

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		runtime.GC() // A sync.Pool lets go only at the second collection.
		debug.FreeOSMemory()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println(input.Text(), stats.HeapAlloc+stats.StackInuse)
	}
}

func serveOnLoop(secure *tls.Config) error {
	loop, err := reactor.New()
	if err != nil {
		return err
	}
	server := http1.NewServer(loop, func(w *http1.Response, _ *http1.Request) { fmt.Fprint(w, greeting) }, nil)
	ln, err := loop.Listen("tcp", "127.0.0.1:0", server.NewHandler, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}})
	if err != nil {
		return err
	}
	fmt.Println("listening on", ln.Addr())
	return loop.Run(context.Background())
}

func serveWithNetHTTP(secure *tls.Config) error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if secure != nil {
		ln = tls.NewListener(ln, secure)
	}
	server := &http.Server{Protocols: new(http.Protocols), TLSConfig: secure}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, greeting) })
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	fmt.Println("listening on", ln.Addr())
	return server.Serve(ln)
}
