package main

import (
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

func TestSignalEndsTheServerWhileAClientWaits(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		server := clitest.Serve(t, "-addr", "127.0.0.1:0", "-max-data", "1", "-max-buffers", "1")
		conn := server.Dial()
		_, err := io.WriteString(conn, "config get maxmemory\nblpop k 0\n")
		require.NoError(t, err)
		want := array("maxmemory", "1048576")
		got := make([]byte, len(want))
		_, err = io.ReadFull(conn, got)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))

		server.Signal(sig)
		_, err = conn.Read(got)
		assert.ErrorIs(t, err, io.EOF)
		require.NoError(t, conn.Close())
		exit := server.Wait()
		assert.Zero(t, exit.Status)
		assert.Empty(t, exit.Stderr)
		assert.Contains(t, exit.Stdout, "in memory only")
	}
}

func TestGoRedisWithItsDefaults(t *testing.T) {
	addr := clitest.Serve(t, "-addr", "127.0.0.1:0").Addr
	ctx, client := t.Context(), redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	require.NoError(t, client.Set(ctx, "k", "v", time.Minute).Err())
	assert.Equal(t, "v", client.Get(ctx, "k").Val())
	assert.Equal(t, redis.Nil, client.Get(ctx, "none").Err())
	require.NoError(t, client.RPush(ctx, "jobs", "paint").Err())
	assert.Equal(t, []string{"jobs", "paint"}, client.BLPop(ctx, 0, "jobs").Val())
	assert.Equal(t, "master", client.InfoMap(ctx).Item("Replication", "role"))

	news := client.Subscribe(ctx, "news")
	defer news.Close()
	_, err := news.Receive(ctx)
	require.NoError(t, err)
	assert.EqualValues(t, 1, client.Publish(ctx, "news", "hello").Val())
	message, err := news.ReceiveMessage(ctx)
	require.NoError(t, err)
	assert.Equal(t, "hello", message.Payload)
}

func TestBadFlagsAreRefused(t *testing.T) {
	clitest.RequireRefusal(t, "missing port", "-addr", "127.0.0.1")
	clitest.RequireRefusal(t, "-addr is empty", "-addr", "")
	clitest.RequireRefusal(t, "-max-data", "-addr", "127.0.0.1:0", "-max-data", "0")
	clitest.RequireRefusal(t, "in use", "-addr", clitest.Serve(t, "-addr", "127.0.0.1:0").Addr)
}
