//go:build linux

// Instructions counts what evloop executes outside the kernel for one message. Unlike a time, the count
// is the same on a busy machine, so it shows small changes. ../README.md describes the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/build"
)

// recordFile holds the counts that the test compares with, as this program prints them.
const recordFile = "instructions/recorded.txt"

func run(base string, record bool) error {
	dir, err := os.MkdirTemp("", "instructions")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	builder, err := build.New(dir)
	if err == nil && base != "" {
		builder, _, err = builder.At(base)
	}
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, s := range subjects {
		n, err := s.count(builder, dir)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Println(s.name, n)
		fmt.Fprintln(&lines, s.name, n)
	}
	if !record {
		return nil
	}
	return os.WriteFile(builder.Source(recordFile), []byte(lines.String()), 0o644)
}

func main() {
	base := flag.String("base", "", "count for evloop as it was at this `commit`, in place of the working tree")
	record := flag.Bool("record", false, "write the counts to "+recordFile+", which the test compares with")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a commit with -base", flag.Arg(0))
	}
	if err := run(*base, *record); err != nil {
		log.Fatal(err)
	}
}
