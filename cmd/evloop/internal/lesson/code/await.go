package code

import (
	"context"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// Trip is how long the server takes to answer a question.
const Trip = 100 * time.Millisecond

var answers = map[string]string{"user 7": "Ada", "Ada": "London"}

// ask stands for a request to a server. It calls back with the answer.
func ask(l *reactor.Loop, question string, done func(string, error)) {
	l.SetTimeout(Trip, func() { done(answers[question], nil) })
}

// WithCallbacks puts each step inside the one before.
func WithCallbacks(_ context.Context, l *reactor.Loop, log Log) {
	log("asking who user 7 is")
	ask(l, "user 7", func(name string, err error) {
		if err != nil {
			l.ReportError(err)
			return
		}
		log("asking where %s lives", name)
		ask(l, name, func(city string, err error) {
			if err != nil {
				l.ReportError(err)
				return
			}
			log("found %s in %s", name, city)
		})
	})
}

// query is ask with a promise in place of the callback.
func query(l *reactor.Loop, question string) *promise.Promise[string] {
	p, resolve, _ := promise.New[string](l)
	l.SetTimeout(Trip, func() { resolve(answers[question]) })
	return p
}

// WithPromises puts the steps in a row. An error skips the rest.
func WithPromises(_ context.Context, l *reactor.Loop, log Log) {
	var name string // both steps need it
	log("asking who user 7 is")
	city := promise.Chain(query(l, "user 7"),
		func(answer string) *promise.Promise[string] {
			name = answer
			log("asking where %s lives", name)
			return query(l, name)
		})
	promise.Then(city, func(city string) (string, error) {
		log("found %s in %s", name, city)
		return city, nil
	})
}

// WithATask is one function, which steps aside at each Await.
func WithATask(ctx context.Context, l *reactor.Loop, log Log) {
	promise.Async(ctx, l, func(t *promise.Task) (string, error) {
		log("asking who user 7 is")
		name, err := promise.Await(t, query(l, "user 7"))
		if err != nil {
			return "", err
		}
		log("asking where %s lives", name)
		city, err := promise.Await(t, query(l, name))
		if err != nil {
			return "", err
		}
		log("found %s in %s", name, city)
		return city, nil
	})
}

// Try runs one of the three, beside a timer that shows the loop is free.
func Try(
	ctx context.Context, l *reactor.Loop, log Log,
	begin func(context.Context, *reactor.Loop, Log),
) error {
	l.SetTimeout(Trip/2, func() { log("the other timer fires") })
	begin(ctx, l, log)
	log("the caller goes on")
	return l.Run(ctx)
}
