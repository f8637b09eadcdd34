//go:build linux

package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Machine describes the processor, the kernel and Go. Call it before PinSelf.
func Machine() string {
	model := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := fs.CPUInfo(); len(cpus) > 0 && cpus[0].ModelName != "" {
			// A virtual machine may give no more than the brand, so the numbers tell the generation.
			model = fmt.Sprintf("%s (family %s, model %s)", cpus[0].ModelName, cpus[0].CPUFamily, cpus[0].Model)
		}
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // fails only for a bad pointer
	release, _, _ := strings.Cut(unix.ByteSliceToString(system.Release[:]), "-")
	return fmt.Sprintf("%s, %d cores, Linux %s, %s", model, runtime.NumCPU(), release, runtime.Version())
}

// Cores are the two cores of a run. They are the same if there is only one.
type Cores struct{ Load, Server int }

// PinSelf moves this process, and with it every child that is not wrapped by
// OnServerCore, to the load's core.
func PinSelf() (Cores, error) {
	self, err := procfs.Self()
	if err != nil {
		return Cores{}, err
	}
	status, err := self.NewStatus()
	if err != nil {
		return Cores{}, err
	}
	allowed := status.CpusAllowedList
	cores := Cores{Load: int(allowed[0]), Server: int(allowed[len(allowed)-1])}

	runtime.GOMAXPROCS(1)
	threads, err := procfs.AllThreads(os.Getpid())
	var set unix.CPUSet
	set.Set(cores.Load)
	for _, thread := range threads {
		err = errors.Join(err, unix.SchedSetaffinity(thread.PID, &set))
	}
	return cores, err
}

// OnServerCore wraps a command so that it sees only the server's core.
func (c Cores) OnServerCore(command []string) []string {
	return append([]string{"taskset", "-c", fmt.Sprint(c.Server)}, command...)
}
