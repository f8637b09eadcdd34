//go:build linux

package suite

import (
	"errors"
	"fmt"
	"os"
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
	// settings are pairs: a name in braces in that file, and its value, which may have names of the stage in it.
	settings []string
	// minor is for a peer that is far behind. It takes only the first few rounds.
	minor bool
	// size is for workloads that ask more of one contestant than of another.
	size int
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

// daemon is a server with a configuration file. Debian may put it in /usr/sbin, which is not on every user's PATH.
func daemon(name, config string, args ...string) contestant {
	return contestant{config: config, args: args, program: func(*build.Builder) ([]string, error) {
		if path := "/usr/sbin/" + name; installed(name) != nil && installed(path) == nil {
			return []string{path}, nil
		}
		return []string{name}, installed(name)
	}}
}

func (c contestant) setting(name, value string) contestant {
	c.settings = slices.Concat(c.settings, []string{name, value})
	return c
}

// nginx takes the options of its listen directive.
func nginx(listen string) contestant {
	return daemon("nginx", "servers/nginx/nginx.conf", "-e", "stderr", "-p", workDir, "-c").asPeer("nginx").setting("{listen}", listen)
}

// haproxy takes the name of its file in servers/haproxy, and the options of its bind directive.
func haproxy(config, bind string) contestant {
	return daemon("haproxy", "servers/haproxy/"+config+".cfg", "-db", "-f").asPeer("HAProxy").setting("{bind}", bind)
}

// h2o takes the settings of its listener that follow the address.
func h2o(listen string) contestant {
	user := ""
	if os.Getuid() == 0 {
		user = "user: root" // It would become nobody, who may not read the files, and whose process outlives ours.
	}
	return daemon("h2o", "servers/h2o/h2o.conf", "-c").asPeer("H2O").setting("{listen}", listen).setting("{user}", user)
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
