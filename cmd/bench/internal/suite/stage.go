//go:build linux

package suite

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/build"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/process"
	"github.com/evloop/evloop/cmd/bench/internal/selfsigned"
)

// These are filled in wherever they stand in an argument or a configuration file.
const (
	certFile = "{cert}"     // the run's certificate and key
	filesDir = "{files}"    // the directory that file servers serve
	workDir  = "{dir}"      // where a program may write
	upstream = "{upstream}" // the address of the workload's upstream server
)

// The files in filesDir.
const (
	helloFile            = "hello.txt"
	smallFile, smallSize = "small.bin", 4 << 10
	largeFile, largeSize = "large.bin", 1 << 20
)

// A stage is what all turns of a run share.
type stage struct {
	Options
	builder  *build.Builder
	base     *build.Builder // nil without Options.Base
	baseName string
	cores    process.Cores
	values   map[string]string // for the names in braces
	tls      *tls.Config
	progress io.Writer
}

func newStage(o Options, progress io.Writer) (s *stage, err error) {
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	cert, files := filepath.Join(o.Dir, "localhost.pem"), filepath.Join(o.Dir, "files")
	s = &stage{Options: o, progress: progress}
	// nginx and H2O want an upstream's address even in a workload that has none.
	s.values = map[string]string{certFile: cert, filesDir: files, workDir: o.Dir, upstream: "127.0.0.1:1"}
	if s.builder, err = build.New(filepath.Join(o.Dir, "bin")); err != nil {
		return nil, err
	}
	if o.Base != "" {
		if s.base, s.baseName, err = s.builder.At(o.Base); err != nil {
			return nil, err
		}
	}
	if err := writeFiles(files); err != nil {
		return nil, err
	}
	if err := selfsigned.Write(cert); err != nil {
		return nil, err
	}
	s.tls, err = selfsigned.Load(cert)
	return s, err
}

func writeFiles(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	noise := make([]byte, largeSize)
	rand.Read(noise)
	for name, content := range map[string][]byte{helloFile: []byte(peer.Hello), smallFile: noise[:smallSize], largeFile: noise} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// start runs a contestant's program, on the cores that pin gives it.
func (s *stage) start(r *runner, pin func([]string) []string) (*process.Process, error) {
	fill := func(text string) string {
		text = strings.NewReplacer(r.settings...).Replace(text)
		for name, value := range s.values {
			text = strings.ReplaceAll(text, name, value)
		}
		return text
	}
	command := slices.Clone(r.command)
	for i := range command {
		command[i] = fill(command[i])
	}
	if r.config == "" {
		return process.Start(pin(command)...)
	}
	template, err := os.ReadFile(s.builder.Source(r.config))
	if err != nil {
		return nil, err
	}
	config := filepath.Join(s.Dir, r.name+".conf")
	return process.StartConfigured(config, fill(string(template)), pin(append(command, config))...)
}
