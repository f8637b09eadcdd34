// Command subject uses tasks, files and child processes in a process of its own,
// for the tests that measure a whole process or give it a standard input.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"

	"github.com/prometheus/procfs"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/process"
	"github.com/evloop/evloop/reactor/promise"
)

// Each job returns what to print.
var jobs = map[string]func(*promise.Task) (string, error){
	"copy": copyInput, "cat": gigabyteThroughCat, "children": childrenInTurn, "tasks": waitingTasks,
}

func main() {
	l, err := reactor.New(reactor.WithErrorHandler(func(err error) { log.Fatal(err) }))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	promise.Then(promise.Async(ctx, l, jobs[os.Args[1]]), func(report string) (int, error) { return fmt.Print(report) })
	if err := errors.Join(l.Run(ctx), l.Close()); err != nil {
		log.Fatal(err)
	}
}

func copyInput(t *promise.Task) (string, error) {
	in, inErr := t.Loop().AdoptFile(os.Stdin, nil, nil)
	out, outErr := t.Loop().AdoptFile(os.Stdout, nil, nil)
	if err := errors.Join(inErr, outErr); err != nil {
		return "", err
	}
	reactor.Pipe(in, out, t.Loop().ReportError)
	return "", nil
}

func cat(l *reactor.Loop) (in, out *promise.Stream, exited *promise.Promise[error], err error) {
	exited, exit, _ := promise.New[error](l)
	p, err := process.Start(l, exec.Command("cat"), reactor.BaseHandler{}, reactor.BaseHandler{}, exit)
	if err != nil {
		return nil, nil, nil, err
	}
	return promise.NewStream(p.Stdin()), promise.NewStream(p.Stdout()), exited, nil
}

// roundTrip sends count pieces of noise through cat, and checks what comes back.
func roundTrip(t *promise.Task, count, size int) error {
	in, out, exited, err := cat(t.Loop())
	if err != nil {
		return err
	}
	promise.Async(t.Context(), t.Loop(), func(t *promise.Task) (_ struct{}, err error) {
		defer in.Close()
		noise, piece := rand.NewChaCha8([32]byte{}), make([]byte, size)
		for i := 0; i < count && err == nil; i++ {
			_, _ = noise.Read(piece)
			_, err = promise.Await(t, in.Write(piece))
		}
		return struct{}{}, err
	})
	noise, want := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range count {
		_, _ = noise.Read(want)
		if got, err := promise.Await(t, out.ReadN(size)); !bytes.Equal(got, want) {
			return errors.Join(fmt.Errorf("piece %d differs", i), err)
		}
	}
	if _, err := promise.Await(t, out.Read()); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the output did not end"), err)
	}
	out.Close()
	exitErr, err := promise.Await(t, exited)
	return errors.Join(exitErr, err)
}

func peakRSS() (string, error) {
	self, err := procfs.Self()
	if err != nil {
		return "", err
	}
	status, err := self.NewStatus()
	return fmt.Sprint(status.VmHWM), err
}

func gigabyteThroughCat(t *promise.Task) (string, error) {
	if err := roundTrip(t, 1<<14, 1<<16); err != nil {
		return "", err
	}
	return peakRSS()
}

func childrenInTurn(t *promise.Task) (string, error) {
	before, err := os.ReadDir("/proc/self/fd")
	for i := 0; i < 1000 && err == nil; i++ {
		err = roundTrip(t, 1, 10)
	}
	after, afterErr := os.ReadDir("/proc/self/fd")
	all, allErr := procfs.AllProcs()
	children := 0
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == os.Getpid() {
			children++
		}
	}
	return fmt.Sprintf("%d more descriptors, %d children", len(after)-len(before), children), errors.Join(err, afterErr, allErr)
}

func waitingTasks(t *promise.Task) (string, error) {
	for range 100_000 {
		promise.Async(t.Context(), t.Loop(), func(t *promise.Task) (int, error) {
			never, _, _ := promise.New[int](t.Loop())
			return promise.Await(t, never)
		})
	}
	return peakRSS()
}
