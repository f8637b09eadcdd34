package files_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/files"
)

func init() {
	files.Listen = func(t *testing.T, l *reactor.Loop, serve func(*exchange.Exchange)) string {
		server := http1.NewServer(l, func(w *http1.Response, _ *http1.Request) { serve((*exchange.Handle)(w).Open()) }, nil)
		ln, err := l.Listen("tcp", "127.0.0.1:0", server.NewHandler, nil)
		require.NoError(t, err)
		return ln.Addr().String()
	}
}
