package reactor_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
)

// Callbacks run in the order of their queues, whatever the order in which they were asked for.
func Example() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	_ = l.Post(func() { // runs in the poll phase, as a socket's callbacks do
		l.SetTimeout(0, func() { fmt.Println("timer") })
		l.SetImmediate(func() { fmt.Println("immediate") })
		l.QueueMicrotask(func() { fmt.Println("microtask") })
		l.NextTick(func() { fmt.Println("tick") })
		fmt.Println("callback")
	})
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// callback
	// tick
	// microtask
	// immediate
	// timer
	// Run: <nil>
}

func ExampleLoop_SetTimeout() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	giveUp := l.SetTimeout(time.Hour, func() { fmt.Println("gave up") })
	l.SetTimeout(time.Millisecond, func() {
		fmt.Println("answered in time:", giveUp.Stop())
	})
	fmt.Println("Run:", l.Run(context.Background())) // returns when no timer is left
	// Output:
	// answered in time: true
	// Run: <nil>
}

func ExampleLoop_SetInterval() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	left := 3
	var countdown *reactor.Timer
	countdown = l.SetInterval(time.Millisecond, func() {
		fmt.Println(left)
		if left--; left == 0 {
			countdown.Stop()
		}
	})
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// 3
	// 2
	// 1
	// Run: <nil>
}

// Housekeeping should not be what keeps a program from ending.
func ExampleTimer_Unref() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	l.SetInterval(time.Hour, func() { fmt.Println("housekeeping") }).Unref()
	l.SetTimeout(time.Millisecond, func() { fmt.Println("the real work") })
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// the real work
	// Run: <nil>
}

// A long job that is cut into immediates lets sockets and timers run between its steps.
func ExampleLoop_SetImmediate() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	var process func(rows []string)
	process = func(rows []string) {
		fmt.Println("turn", l.Stats().Iterations, "does row", rows[0])
		if len(rows) > 1 {
			l.SetImmediate(func() { process(rows[1:]) })
		}
	}
	l.SetImmediate(func() { process([]string{"a", "b", "c"}) })
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// turn 1 does row a
	// turn 2 does row b
	// turn 3 does row c
	// Run: <nil>
}

// A function that has its answer at once can still call back only after its caller has finished.
func ExampleLoop_NextTick() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	cache := map[string]string{"greeting": "hello"}
	get := func(key string, done func(string)) {
		l.NextTick(func() { done(cache[key]) })
	}
	l.SetImmediate(func() {
		get("greeting", func(value string) { fmt.Println("got", value) })
		fmt.Println("asked")
	})
	l.SetImmediate(func() { fmt.Println("the next callback") })
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// asked
	// got hello
	// the next callback
	// Run: <nil>
}

// Another goroutine reaches the loop's state through Post. Without the Hold,
// Run could find nothing to do and return before the first post.
func ExampleLoop_Post() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	total := 0 // belongs to the loop, so it needs no lock
	release := l.Hold()
	go func() {
		defer release()
		for n := 1; n <= 3; n++ {
			err := l.Post(func() {
				total += n
				fmt.Println("total", total)
			})
			if err != nil {
				return // the loop has been closed
			}
		}
	}()
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// total 1
	// total 3
	// total 6
	// Run: <nil>
}

// Hold turns a channel into a source of callbacks, for as long as the channel is open.
func ExampleLoop_Hold() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	news := make(chan string, 1)
	release := l.Hold()
	go func() {
		defer release()
		for item := range news {
			_ = l.Post(func() { fmt.Println(item) }) // fails only after Close
		}
	}()
	alive, _ := l.RunNoWait()
	fmt.Println("alive with nothing to do:", alive)

	news <- "worth the wait"
	close(news)
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// alive with nothing to do: true
	// worth the wait
	// Run: <nil>
}

func ExampleWork() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	ctx := context.Background()
	reactor.Work(ctx, l,
		func(context.Context) ([sha256.Size]byte, error) { // off the loop, so it may block
			return sha256.Sum256([]byte("abc")), nil
		},
		func(sum [sha256.Size]byte, err error) { // back on the loop
			fmt.Printf("%x %v\n", sum[:4], err)
		})
	fmt.Println("Run:", l.Run(ctx))
	// Output:
	// ba7816bf <nil>
	// Run: <nil>
}

// A shutdown delivers what has been written, and does not wait for timers.
// The handler is the one from the example of Pipe.
func ExampleLoop_Shutdown() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	l.SetTimeout(time.Hour, func() { fmt.Println("never") })
	farewell := whenOpen{do: func(c *reactor.Conn) { // called from OnOpen
		fmt.Fprint(c, "last words")
		l.Shutdown(time.Minute)
	}}
	ln, err := l.Listen("tcp", "127.0.0.1:0", func() reactor.Handler { return farewell }, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	client, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		fmt.Println(err)
		return
	}
	heard := make(chan string)
	go func() {
		all, err := io.ReadAll(client)
		client.Close()
		heard <- fmt.Sprintf("%q %v", all, err)
	}()
	fmt.Println("Run:", l.Run(context.Background()))
	fmt.Println(<-heard)
	// Output:
	// Run: <nil>
	// "last words" <nil>
}

// Watch serves a descriptor that is no connection of the loop's: here, a socket that other code reads.
// On Unix a pipe, a terminal or an inotify handle will do as well.
func ExampleLoop_Watch() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	foreign, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer foreign.Close() // after the watcher has stopped
	_, _ = foreign.WriteTo([]byte("news"), foreign.LocalAddr())

	var fd int
	raw, _ := foreign.SyscallConn()
	_ = raw.Control(func(number uintptr) { fd = int(number) }) // unlike File.Fd, this leaves it non-blocking

	var watcher *reactor.Watcher
	watcher, err = l.Watch(fd, poller.Read, func(poller.Ready) {
		buf := make([]byte, 512)
		n, _ := foreign.Read(buf)
		fmt.Printf("read %q\n", buf[:n])
		watcher.Stop()
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("Run:", l.Run(context.Background()))
	// Output:
	// read "news"
	// Run: <nil>
}
