package promise_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// Two blocking look-ups run off the loop, side by side, and their results meet on it.
func Example() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	ctx := context.Background()

	lookUp := func(id int) *promise.Promise[string] {
		return promise.Go(ctx, l, func(context.Context) (string, error) { return fmt.Sprint("user-", id), nil })
	}
	promise.Then(promise.All(l, lookUp(1), lookUp(2)), func(names []string) (int, error) {
		return fmt.Println(strings.Join(names, " and "))
	}).Finally(func() { fmt.Println("done") })

	fmt.Println("asked")
	fmt.Println(l.Run(ctx))
	// Output:
	// asked
	// user-1 and user-2
	// done
	// <nil>
}

// The first promise to settle decides a race. For a plain time limit, Timeout is shorter.
func ExampleRace() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	reply, _, _ := promise.New[string](l) // it never comes
	limit, _, expire := promise.New[string](l)
	timer := l.SetTimeout(time.Millisecond, func() { expire(errors.New("no reply in time")) })

	promise.Race(l, reply, limit).Finally(func() { timer.Stop() }).Catch(func(err error) (string, error) {
		fmt.Println(err)
		return "", nil
	})
	fmt.Println(l.Run(context.Background()))
	// Output:
	// no reply in time
	// <nil>
}

// A task talks to a server that is itself made of tasks.
func ExampleAsync() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	ctx := context.Background()

	greet := func(t *promise.Task, s *promise.Stream) error {
		name, err := promise.Await(t, s.ReadLine())
		if err == nil {
			s.WriteString("hello, " + name + "\n")
		}
		return err
	}
	promise.Async(ctx, l, func(t *promise.Task) (int, error) {
		ln, err := l.Listen("tcp", "127.0.0.1:0", func() reactor.Handler { return promise.Handler(ctx, greet) }, nil)
		if err != nil {
			return 0, err
		}
		defer ln.Close()
		s, err := promise.Await(t, promise.Dial(l, "tcp", ln.Addr().String(), nil))
		if err != nil {
			return 0, err
		}
		defer s.Close()
		s.WriteString("Ada\n")
		return fmt.Println(promise.Await(t, promise.Timeout(s.ReadLine(), time.Minute)))
	})
	fmt.Println(l.Run(ctx))
	// Output:
	// hello, Ada <nil>
	// <nil>
}
