package inspect

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor"
)

// A dump of all goroutines is Go's only way to another goroutine's stack. Each pauses the process
// while it walks them all, whether or not they fit, so the first is given room for the usual depth.
const (
	leastDump        = 256 << 10
	dumpPerGoroutine = 2 << 10
	maxDump          = 256 << 20
)

type stack struct {
	text    string
	culprit string // the innermost function that is the program's own, with its file and line
	// place is the same for two stacks that wait at the same point, or compute in the same function.
	place string
}

// goroutineID reads the number from the first line of a stack trace: "goroutine 7 [running]:".
func goroutineID() (id uint64) {
	var trace [64]byte
	number, _, _ := bytes.Cut(trace[len("goroutine "):runtime.Stack(trace[:], false)], []byte(" "))
	id, _ = strconv.ParseUint(string(number), 10, 64)
	return id
}

// stackOf returns nil if there is no such goroutine.
func stackOf(goroutine uint64) *stack {
	header := fmt.Appendf(nil, "goroutine %d ", goroutine)
	size := leastDump + dumpPerGoroutine*min(runtime.NumGoroutine(), (maxDump-leastDump)/dumpPerGoroutine)
	for ; ; size = min(4*size, maxDump) {
		dump := make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
		whole := len(dump) < size
		for rest, more := dump, true; more; {
			var trace []byte
			trace, rest, more = bytes.Cut(rest, []byte("\n\n"))
			if bytes.HasPrefix(trace, header) && (more || whole) {
				return parseStack(string(trace))
			}
		}
		if whole || size == maxDump {
			return nil
		}
	}
}

// parseStack reads a header, and then two lines for each frame: "f(arguments)" and "\tfile:line +0x1d".
// It drops the arguments, since they are the user's data.
func parseStack(trace string) *stack {
	lines := strings.Split(strings.TrimSpace(trace), "\n")
	var s stack
	inCallback := true
	for i := 1; i+1 < len(lines); i++ {
		arguments := strings.LastIndexByte(lines[i], '(')
		if arguments < 0 || !strings.HasSuffix(lines[i], ")") || !strings.HasPrefix(lines[i+1], "\t") {
			continue
		}
		function := lines[i][:arguments]
		lines[i] = function + "(...)"
		inCallback = inCallback && !strings.HasPrefix(function, libraryPath+".(*Loop).drain") &&
			!strings.HasPrefix(function, libraryPath+".(*Loop).turn") && !strings.HasPrefix(function, libraryPath+".(*Loop).Run")
		if inCallback && s.culprit == "" && isProgram(function) {
			position, _, _ := strings.Cut(lines[i+1], " +0x")
			s.culprit = shortName(function) + " at " + path.Base(strings.TrimSpace(position))
		}
	}
	s.text = strings.Join(lines, "\n")
	if strings.Contains(lines[0], "[runn") { // running or runnable
		s.place, _, _ = strings.Cut(s.culprit, " at ")
	} else {
		_, s.place, _ = strings.Cut(s.text, "\n")
	}
	return &s
}

var libraryPath = reflect.TypeFor[reactor.Loop]().PkgPath()

// libraryRoots hold all the packages of this library, and those that it imports beside the standard ones.
var libraryRoots = []string{
	libraryPath, path.Join(libraryPath, "../timers"), path.Join(libraryPath, "../poller"),
	"golang.org/x/sys", "golang.org/x/net/http2/hpack",
}

// isProgram reports whether function belongs neither to the standard library nor to this one.
func isProgram(function string) bool {
	directory, name := path.Split(function)
	pkg, _, _ := strings.Cut(name, ".")
	importPath := directory + pkg
	if pkg == "main" || strings.HasSuffix(pkg, "_test") {
		return true
	}
	if slices.ContainsFunc(libraryRoots, func(root string) bool { return isUnder(importPath, root) }) {
		return false
	}
	if info, ok := debug.ReadBuildInfo(); ok && isUnder(importPath, info.Main.Path) {
		return true
	}
	domain, _, _ := strings.Cut(importPath, "/")
	return strings.Contains(domain, ".")
}

func isUnder(importPath, root string) bool { return strings.HasPrefix(importPath+"/", root+"/") }
