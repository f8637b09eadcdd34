//go:build linux

package suite

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/evloop/evloop/cmd/bench/internal/build"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

// ours is the name of evloop as a contestant.
const ours = "evloop"

var errMissing = errors.New("not installed")

// A program builds or finds something to run, and returns the start of its command.
type program func(*build.Builder) ([]string, error)

// A contestant is a program with its arguments.
type contestant struct {
	name    string
	peer    bool // not evloop in any form
	program program
	args    []string
	// config, if set, is a file of this module. It is filled in, and the copy's path is the last argument.
	config string
	values map[string]string // for names in braces that only this contestant has
	// minor is for a peer that no target names. It takes only the first few rounds.
	minor bool
	// bothCores lets it share the load's core.
	bothCores bool
	// size is for workloads that ask more of one contestant than of another.
	size int
	// attend, if set, is kept up beside the load for the length of each turn.
	attend func(*process.Process) (stop func(), err error)
}

func (c contestant) with(args ...string) contestant {
	c.args = slices.Concat(c.args, args)
	return c
}

func (c contestant) named(name string) contestant {
	c.name = name
	return c
}

func (c contestant) listening() contestant { return c.with("-addr", process.Placeholder) }

func (c contestant) asMinor() contestant {
	c.minor = true
	return c
}

func (c contestant) onBothCores() contestant {
	c.bothCores = true
	return c
}

// shipped is a program of the main module, built as a user would build it.
func shipped(pkg string, args ...string) contestant {
	return contestant{name: ours, args: args, program: func(b *build.Builder) ([]string, error) {
		binary, err := b.Shipped(pkg)
		return []string{binary}, err
	}}
}

// local is a program of this module that runs on evloop.
func local(pkg string, args ...string) contestant {
	return contestant{name: ours, args: args, program: func(b *build.Builder) ([]string, error) {
		binary, err := b.Local(pkg)
		return []string{binary}, err
	}}
}

func (c contestant) asPeer(name string) contestant {
	c.name, c.peer = name, true
	return c
}

// goPeer is the server in servers/dir.
func goPeer(name, dir string) contestant { return local("servers/" + dir).asPeer(name).listening() }

func libuv() contestant {
	return contestant{program: func(b *build.Builder) ([]string, error) {
		if !b.HasHeader("uv.h") {
			return nil, fmt.Errorf("libuv's headers or a C compiler are %w", errMissing)
		}
		binary, err := b.C("servers/libuv/echo.c", "uv")
		return []string{binary}, err
	}}.asPeer("libuv").listening()
}

func node(kind string) contestant {
	return contestant{args: []string{kind}, program: func(b *build.Builder) ([]string, error) {
		return []string{"node", b.Source("servers/node/server.js")}, installed("node")
	}}.asPeer("Node").listening().asMinor()
}

func redis() contestant {
	return contestant{program: func(*build.Builder) ([]string, error) {
		return []string{"redis-server"}, installed("redis-server")
	}}.asPeer("Redis").with("--bind", "127.0.0.1", "--port", process.PortPlaceholder, "--save", "")
}

// daemon is a server that Debian puts in /usr/sbin, which is not on every user's PATH.
func daemon(name, config string, args ...string) contestant {
	return contestant{config: config, args: args, program: func(*build.Builder) ([]string, error) {
		if path := "/usr/sbin/" + name; installed(name) != nil && installed(path) == nil {
			return []string{path}, nil
		}
		return []string{name}, installed(name)
	}}
}

func nginx() contestant {
	c := daemon("nginx", "servers/nginx/nginx.conf", "-e", "stderr", "-p", workDir, "-c").asPeer("nginx")
	c.values = map[string]string{"{sendfile}": "on"}
	return c
}

// nginxCopying reads a file and sends it with the header, which can be cheaper for a small one.
func nginxCopying() contestant {
	c := nginx().named("nginx-copying")
	c.values = map[string]string{"{sendfile}": "off"}
	return c
}

func haproxy(mode string) contestant {
	return daemon("haproxy", "servers/haproxy/"+mode+".cfg", "-db", "-f").asPeer("HAProxy")
}

func given(command []string) program {
	return func(*build.Builder) ([]string, error) {
		_, err := exec.LookPath(command[0])
		return command, err
	}
}

func installed(tool string) error {
	if _, err := exec.LookPath(tool); err != nil {
		return fmt.Errorf("%s is %w", tool, errMissing)
	}
	return nil
}
