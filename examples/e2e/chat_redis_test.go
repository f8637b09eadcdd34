package e2e

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

const (
	chatLinkDown = "the link to the other servers is down"
	chatLinkBack = "the link to the other servers is back"
)

// A chatRedis is a redis-server that can be started again on the same port.
type chatRedis struct {
	*rig.Process
	t    *testing.T
	port string
}

func startChatRedis(t *testing.T) *chatRedis {
	_, port, _ := net.SplitHostPort(rig.ReserveAddr(t))
	r := &chatRedis{t: t, port: port}
	r.start()
	return r
}

func (r *chatRedis) start() {
	r.Process = rig.Start(r.t, rig.Tool(r.t, "redis-server"),
		"--bind", "127.0.0.1", "--port", r.port, "--requirepass", "sesame", "--save", "", "--dir", r.t.TempDir())
	r.Await("Ready to accept connections")
}

func (r *chatRedis) kill() {
	r.Signal(os.Kill)
	r.Wait()
}

func (r *chatRedis) url() string { return "redis://:sesame@127.0.0.1:" + r.port }

func TestChatLinesCrossOnceThroughARedisOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*chatRedis) }{
		"killed": {(*chatRedis).kill, (*chatRedis).start},
		"frozen": {(*chatRedis).Freeze, func(r *chatRedis) { r.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := startChatRedis(t)
			east, west := startChat(t, "-redis", redis.url()), startChat(t, "-redis", redis.url())
			wren, fox, moth := west.enter("wren", "den"), east.enter("fox", "den"), east.enter("moth", "den")
			wren.awaitNotice("fox joined #den") // Lines can cross before the servers know each other's members.
			fox.say("before")
			wren.hear("fox: before")
			moth.hear("fox: before")

			outage.begin(redis)
			fox.say("unawares")
			moth.hear("fox: unawares")
			fox.awaitNotice(chatLinkDown)
			wren.awaitNotice(chatLinkDown)
			fox.say("during")
			moth.hear("fox: during")

			outage.end(redis)
			fox.awaitNotice(chatLinkBack)
			fox.say("after")
			wren.hear("fox: unawares", "fox: during", "fox: after")
			wren.say("all here")
			fox.hear("wren: all here")
			moth.hear("fox: after", "wren: all here")

			// East's farewell comes after all else that it sends, so a repeat would show before it.
			require.NoError(t, moth.conn.Close())
			assert.Zero(t, east.Stop())
			wren.awaitNotice("fox left #den")
			assert.Equal(t, 1, strings.Count(east.Output(), "is down"), east.Output())
		})
	}
}

func TestChatPasteCrossesRedisWhole(t *testing.T) {
	redis := startChatRedis(t)
	fox := startChat(t, "-redis", redis.url()).enter("fox", "den")
	wren := startChat(t, "-redis", redis.url()).enter("wren", "den")
	var said, heard []string
	for i := range 20_000 {
		said, heard = append(said, strconv.Itoa(i)), append(heard, fmt.Sprint("fox: ", i))
	}
	fox.say(said...)
	wren.hear(heard...)
}

func TestChatServersStartedBeforeRedisFindEachOther(t *testing.T) {
	redis := startChatRedis(t)
	redis.kill()
	west, apart := startChat(t, "-redis", redis.url()), startChat(t, "-redis", redis.url()+"/1")
	wren, owl := west.enter("wren", "den"), apart.enter("owl", "den")
	fox := startChat(t, "-redis", redis.url()).enter("fox", "den")
	fox.say("early")
	owl.say("in another database")
	redis.start()
	wren.hear("fox: early")

	apart.Await("link to Redis is up")
	assert.Zero(t, apart.Stop())
	fox.say("late")
	wren.hear("fox: late")
}

func TestChatNamesAWrongRedisPassword(t *testing.T) {
	server := startChat(t, "-redis", strings.Replace(startChatRedis(t).url(), "sesame", "barley", 1))
	server.Await("WRONGPASS")
	assert.NotContains(t, server.Output(), "barley")
}
