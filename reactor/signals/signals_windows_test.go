package signals_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/evloop/evloop/reactor/signals"
)

func TestCtrlCReachesTheLoopAndTheSecondEndsTheGrace(t *testing.T) {
	if os.Getenv(inChild) == "" {
		cmd := child(t)
		// Ctrl-C goes to every process of a console, so the child gets one of its own.
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	// A parent may have switched Ctrl-C off for its descendants.
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetConsoleCtrlHandler").Call(0, 0)
	l, asked := newLoop(t), make(graces)
	signals.Shutdown(asked, time.Hour)
	signals.Notify(l, os.Interrupt, l.Stop)
	for _, grace := range []time.Duration{time.Hour, 0} {
		require.NoError(t, windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0))
		run(t, l)
		assert.Equal(t, grace, <-asked)
	}
}
