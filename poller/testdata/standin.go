// This file takes the place of the epoll back end, so that any test or program can run on
// the kqueue logic without a BSD kernel. From the root of the module:
//
//	go test -overlay poller/testdata/standin.json ./...
//
// With EVLOOP_STAND_IN set to freebsd or macos, the socket calls answer as on that system too.

package poller

import (
	"time"

	"github.com/evloop/evloop/poller/internal/kqueue"
	"github.com/evloop/evloop/poller/internal/kqueuetest"
)

type backend struct{ kqueueBackend }

func (b *backend) open() error {
	time.AfterFunc(time.Hour, func() {}).Stop() // as the real back ends do

	kernel, err := kqueuetest.New()
	if err != nil {
		return err
	}
	b.queue, err = kqueue.New(kernel)
	return err
}
