package route_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/route"
)

func Example() {
	mux := route.New()
	mux.Handle("GET /hello/{name}", func(w *http1.Response, r *http1.Request) {
		fmt.Fprintf(w, "Hello, %s!\n", r.PathValue("name"))
	})

	loop, err := reactor.New()
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	ln, err := loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(loop, mux.Serve, nil).NewHandler, nil)
	if err != nil {
		panic(err)
	}
	url := "http://" + ln.Addr().String() + "/hello/Ada"
	go func() {
		defer loop.Stop()
		res, err := http.Get(url)
		if err != nil {
			panic(err)
		}
		defer res.Body.Close()
		_, _ = io.Copy(os.Stdout, res.Body)
	}()
	_ = loop.Run(context.Background())
	// Output: Hello, Ada!
}
