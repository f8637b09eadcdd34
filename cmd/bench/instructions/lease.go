//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/evloop/evloop/cmd/bench/internal/build"
)

// leaseEdits make any traffic count as steady, and a lease last after its first review.
var leaseEdits = []struct{ pattern, replacement string }{
	{`(?m)^\s*leaseTerm\s*=.*`, "leaseTerm = time.Hour"},
	{`(?m)^\s*leaseLimit\s*=.*`, "leaseLimit = time.Hour"},
	{`(?m)^\s*steadyWindow\s*=.*`, "steadyWindow = 1_000_000 * time.Hour"},
	{`(?m)^func \(l \*lease\) termIsOver\(\) bool \{.*\}$`, "func (l *lease) termIsOver() bool { return l.terms == 0 }"},
}

// lastingLease returns a file for go build's -overlay, with which the poller sleeps as it does under steady traffic,
// however slowly the messages come. The real one chooses by the clock, so on a busy machine it would give up its
// lease at random, and each message would then take thousands of instructions more.
func lastingLease(builder *build.Builder, dir string) (string, error) {
	original := builder.LibrarySource("poller/lease_linux.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	for _, edit := range leaseEdits {
		pattern := regexp.MustCompile(edit.pattern)
		if !pattern.Match(source) {
			return "", fmt.Errorf("%s no longer has %s; bring leaseEdits up to date", original, pattern)
		}
		source = pattern.ReplaceAllLiteral(source, []byte(edit.replacement))
	}
	edited, overlay := filepath.Join(dir, "lease_linux.go"), filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: edited}})
	return overlay, errors.Join(err, os.WriteFile(edited, source, 0o644), os.WriteFile(overlay, text, 0o644))
}
