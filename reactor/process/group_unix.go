//go:build unix

package process

import (
	"os/exec"
	"syscall"
)

// leadGroup has the child start a new process group, unless cmd already says which group it belongs in.
func leadGroup(cmd *exec.Cmd) {
	var attr syscall.SysProcAttr // A copy, because several commands may share theirs.
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	if !attr.Setsid && !attr.Setpgid && !attr.Foreground {
		attr.Setpgid, attr.Pgid = true, 0
		cmd.SysProcAttr = &attr
	}
}

// kill kills the child, and its process group if it leads one. Any of them may have ended already.
func kill(cmd *exec.Cmd) {
	if attr := cmd.SysProcAttr; attr != nil && (attr.Setsid || (attr.Setpgid || attr.Foreground) && attr.Pgid == 0) {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	_ = cmd.Process.Kill()
}
