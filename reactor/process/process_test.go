package process_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/process"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestLoopWithoutFilesStartsNoChild(t *testing.T) {
	refuses := func(t *testing.T, l *reactor.Loop) {
		cmd := exec.Command(os.Args[0], "-test.run=^$")
		_, err := process.Start(l, cmd, nil, nil, nil)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Nil(t, cmd.Process)
	}
	synctest.Test(t, func(t *testing.T) { refuses(t, reactortest.New(t)) })
	if runtime.GOOS == "windows" {
		l, err := reactor.New()
		require.NoError(t, err)
		defer l.Close()
		refuses(t, l)
	}
}
