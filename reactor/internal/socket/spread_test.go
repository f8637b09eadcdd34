package socket

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKernelIsLeftToSpreadOnlyWhatItCan(t *testing.T) {
	for _, tc := range []struct {
		system, network, addr string
		listeners             int
		want                  bool
	}{
		{"linux", "tcp", ":80", 4096, true},
		{"linux", "unix", "/run/socket", 2, false},
		{"freebsd", "tcp", "127.0.0.1:80", 256, true},
		{"freebsd", "tcp", "127.0.0.1:80", 257, false},
		{"freebsd", "tcp", ":80", 2, false},
		{"freebsd", "tcp", "0.0.0.0:80", 2, false},
		{"freebsd", "tcp", "[::]:80", 2, false},
		{"freebsd", "tcp4", ":80", 2, true},
		{"freebsd", "tcp6", "[::]:80", 2, true},
		{"darwin", "tcp", "127.0.0.1:80", 2, false},
		{"windows", "tcp", "127.0.0.1:80", 2, false},
	} {
		assert.Equal(t, tc.want, spreadsOn(tc.system, tc.network, tc.addr, tc.listeners), "%+v", tc)
	}
}
