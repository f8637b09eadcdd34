package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
)

// A flagSet is a [flag.FlagSet] that drops no repeated flag, and remembers where each was given.
type flagSet struct {
	*flag.FlagSet
	repeatable map[string]bool
	given      map[string][]place // by the flag's name, in order
	here       place              // what is being parsed
}

// A place is a line of a -config file, as in "site.conf:12", or empty for the command line.
type place string

// blame returns err as the fault of the flag at p.
func (p place) blame(err error) error {
	if p == "" || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", p, err)
}

// misuse is blame for a flag that makes no sense.
func (p place) misuse(format string, args ...any) error {
	return p.blame(usageError{fmt.Errorf(format, args...)})
}

func newFlagSet(command string) *flagSet {
	f := &flagSet{FlagSet: flag.NewFlagSet(command, flag.ContinueOnError), repeatable: map[string]bool{}, given: map[string][]place{}}
	f.SetOutput(io.Discard)
	return f
}

// each defines a flag that may repeat.
func (f *flagSet) each(name, usage string, add func(string) error) {
	f.repeatable[name] = true
	f.Func(name, usage+"; may repeat", add)
}

// placeOf returns where a flag was last given.
func (f *flagSet) placeOf(name string) place {
	if places := f.given[name]; len(places) > 0 {
		return places[len(places)-1]
	}
	return ""
}

// parse takes the command line, or one line of a file. It returns flag.ErrHelp if that is asked for.
func (f *flagSet) parse(args []string, at place) error {
	f.here = at
	watched := flag.NewFlagSet(f.Name(), flag.ContinueOnError)
	watched.SetOutput(io.Discard)
	f.VisitAll(func(one *flag.Flag) { watched.Var(watchedValue{one.Value, one.Name, f}, one.Name, one.Usage) })
	switch err := watched.Parse(args); {
	case errors.Is(err, flag.ErrHelp) && at == "":
		return err
	case err != nil:
		return at.misuse("%v", err)
	case watched.NArg() > 0:
		if name := f.switchBefore(args, watched.NArg()); name != "" {
			return at.misuse("unexpected argument %q; -%s takes no value after a space, so write it as -%[2]s=false or -%[2]s", watched.Arg(0), name)
		}
		return at.misuse("unexpected argument %q; a flag begins with -, and a value with a space needs quotes; see evloop %s -h", watched.Arg(0), f.Name())
	}
	return nil
}

// switchBefore returns the name of the flag that precedes the last n arguments, if that is a flag with no value.
func (f *flagSet) switchBefore(args []string, n int) string {
	if n == len(args) {
		return ""
	}
	name, dashed := strings.CutPrefix(args[len(args)-n-1], "-")
	if last := f.Lookup(strings.TrimPrefix(name, "-")); dashed && last != nil && isSwitch(last.Value) {
		return last.Name
	}
	return ""
}

func isSwitch(v flag.Value) bool {
	b, ok := v.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// parseCommandLine prints help and returns flag.ErrHelp when asked, and prints nothing otherwise.
func (f *flagSet) parseCommandLine(args []string, help string, stdout io.Writer) error {
	err := f.parse(args, "")
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, help)
		f.SetOutput(stdout)
		f.PrintDefaults()
	}
	return err
}

// A watchedValue tells its flagSet of each use of a flag.
type watchedValue struct {
	flag.Value
	name  string
	flags *flagSet
}

func (v watchedValue) IsBoolFlag() bool { return isSwitch(v.Value) }

func (v watchedValue) Set(text string) error {
	f := v.flags
	if earlier := f.given[v.name]; len(earlier) > 0 && !f.repeatable[v.name] {
		return errRepeated(earlier[0])
	}
	f.given[v.name] = append(f.given[v.name], f.here)
	return v.Value.Set(text)
}

func errRepeated(first place) error {
	if first == "" {
		return errors.New("it may be given only once, and is on the command line already")
	}
	return fmt.Errorf("it may be given only once, and is at %s already", first)
}
