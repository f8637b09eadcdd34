package inspect

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

// A slowClient takes nothing until it is released.
type slowClient struct {
	http.ResponseWriter
	released chan struct{}
}

func (c slowClient) Write(p []byte) (int, error) {
	<-c.released
	return len(p), nil
}

func TestSlowClientsHoldOnlyAFewCopiesOfTheRecording(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, released := newBench(t, Config{}), make(chan struct{})
		for range maxCopies {
			go b.in.ServeHTTP(slowClient{httptest.NewRecorder(), released}, httptest.NewRequest(http.MethodGet, "/recording.json", nil))
		}
		synctest.Wait()
		assert.HTTPStatusCode(t, b.in.ServeHTTP, http.MethodGet, "/trace.json", nil, http.StatusServiceUnavailable)
		assert.HTTPSuccess(t, b.in.ServeHTTP, http.MethodGet, "/metrics", nil)
		close(released)
		synctest.Wait()
		assert.HTTPSuccess(t, b.in.ServeHTTP, http.MethodGet, "/trace.json", nil)
	})
}
