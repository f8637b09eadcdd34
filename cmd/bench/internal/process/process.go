//go:build linux

// Package process starts the programs that are measured and reads from /proc
// what they spend.
package process

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Placeholder is an argument that is replaced by a free loopback address.
const Placeholder = "{addr}"

const (
	patience  = 2 * time.Minute // enough to start under valgrind on a crowded machine
	maxOutput = 64 << 10
)

// A Process is a running program. It dies with its parent at the latest.
type Process struct {
	// Addrs holds the address given for each placeholder, in order.
	Addrs []netip.AddrPort

	quiet bool // it does not say where it listens

	cmd    *exec.Cmd
	output head
	exited chan struct{}
}

// Start runs command. If it has placeholders, Start waits until the program
// has printed the first one's port, which shows that no other process has taken
// it, and accepts connections on all of them.
func Start(command ...string) (*Process, error) {
	p := new(Process)
	command, err := p.assignAddrs(command)
	if err != nil {
		return nil, err
	}
	return p.start(command)
}

// StartConfigured is Start for a server that reads its address from a file, and does not print it.
// It first writes config to that file, with an address in place of Placeholder and its port in place of {port}.
func StartConfigured(file, config string, command ...string) (*Process, error) {
	p := &Process{quiet: true}
	addr, err := p.assignAddrs([]string{Placeholder})
	if err != nil {
		return nil, err
	}
	config = strings.NewReplacer(Placeholder, addr[0], "{port}", fmt.Sprint(p.Addrs[0].Port())).Replace(config)
	if err := os.WriteFile(file, []byte(config), 0o644); err != nil {
		return nil, err
	}
	return p.start(command)
}

func (p *Process) start(command []string) (*Process, error) {
	p.exited = make(chan struct{})
	p.cmd = exec.Command(command[0], command[1:]...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	if err := p.await("listen", p.listening); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

func (p *Process) assignAddrs(command []string) ([]string, error) {
	command = slices.Clone(command)
	for i, arg := range command {
		if arg != Placeholder {
			continue
		}
		ln, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer ln.Close() // held until all are chosen, so that they differ
		addr := netip.MustParseAddrPort(ln.Addr().String())
		p.Addrs = append(p.Addrs, addr)
		command[i] = addr.String()
	}
	return command, nil
}

func (p *Process) listening() bool {
	if len(p.Addrs) > 0 && !p.quiet && !strings.Contains(p.Output(), fmt.Sprint(p.Addrs[0].Port())) {
		return false
	}
	for _, addr := range p.Addrs {
		c, err := net.DialTimeout("tcp4", addr.String(), time.Second)
		if err != nil {
			return false
		}
		c.Close()
	}
	return true
}

// await waits for a condition that only the running process can bring about.
func (p *Process) await(what string, done func() bool) error {
	for end := time.Now().Add(patience); !done(); {
		if time.Now().After(end) {
			return fmt.Errorf("did not %s within %s: %s", what, patience, p.lastWords())
		}
		select {
		case <-p.exited:
			if done() {
				return nil
			}
			return p.Ended()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// Output returns the start of what the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Ended returns nil while the process runs, and then says how it ended.
func (p *Process) Ended() error {
	select {
	case <-p.exited:
		return fmt.Errorf("ended with %v: %s", p.cmd.ProcessState, p.lastWords())
	default:
		return nil
	}
}

func (p *Process) lastWords() string {
	return fmt.Sprintf("%.300q", strings.TrimSpace(p.Output()))
}

// Terminate sends SIGTERM and expects the process to exit with 0.
func (p *Process) Terminate() error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.await("exit", func() bool { return p.Ended() != nil && p.cmd.ProcessState.Success() })
}

// EndBy sends a signal that ends the process, and waits for that.
func (p *Process) EndBy(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return err
	}
	return p.await("exit", func() bool { return p.Ended() != nil })
}

// Kill ends the process, if it still runs, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process has ended
	<-p.exited
}

// A head keeps the first maxOutput bytes that are written to it.
type head struct {
	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, p[:min(len(p), maxOutput-len(h.kept))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.kept)
}
