package socket

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/internal/seam"
)

func TestBatchIsFilledWhereACallTakesOneDatagram(t *testing.T) {
	for _, tc := range []struct {
		waiting int
		then    error
		want    int
		wantErr error
	}{
		{0, syscall.EAGAIN, 0, syscall.EAGAIN},
		{3, syscall.EAGAIN, 3, nil},
		{3, syscall.ECONNREFUSED, 3, syscall.ECONNREFUSED},
		{seam.MaxBatch + 1, nil, seam.MaxBatch, nil},
	} {
		left := tc.waiting
		n, err := receiveEach(make([]seam.Datagram, seam.MaxBatch), func(*seam.Datagram) error {
			if left--; left < 0 {
				return tc.then
			}
			return nil
		})
		assert.Equal(t, tc.want, n, "%+v", tc)
		assert.Equal(t, tc.wantErr, err, "%+v", tc)
	}
}
