package e2e

import (
	"context"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// kvScripts each go to both servers in one piece, on a connection of their own, with QUIT after them.
var kvScripts = map[string]string{
	"ping and echo": "PING\npInG hi\nping a b\necho\necho ''\necho a b\n\n \t\n*0\r\n*-1\r\nquit now",
	"arrays":        "*3\r\n$3\r\nsEt\r\n$0\r\n\r\n$5\r\na\r\n\x00\xff\r\n*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$0\r\n\r",
	"quotes":        `echo "a b"` + "\r\n" + `echo 'a\'b\n'` + "\n" + `echo "\x41\x4g\n\r\t\b\a\q\"\\"` + "\n" + `echo a"b c"` + "\necho  é\t",
	"unknown":       "nope\nNoPe a b\n" + `nope "a\r\nb"` + "\nunsubscribeunsubscribe\n" + strings.Repeat("n", 200) + strings.Repeat(" "+strings.Repeat("a", 50), 4),
	"arity":         "GET\nget a b\nset a\ndel\nincr\nincr a b\nexpire a\nttl\nttl a b\nrpush a\nblpop a\nsubscribe\npublish a\npublish a b c\nselect\nconfig\nconfig get",
	"handshakes":    "select 0\nselect 99\nselect x\nconfig get save\nCONFIG GET appendonly\nconfig get nothing",
	"set":           "get s\nset s 1 xx\nset s 1 nx\nset s 2 NX\nset s 3 xx get\nset s 4 nx get\nset s2 1 xx get\nset s3 1 get\nget s\ndel s s s2 s3",
	"set with expiry": "set e 1 EX 100\nttl e\nset e 2 keepttl\nttl e\nset e 3\nttl e\nset e 1 px 100400\nttl e\nset e 1 px 100999\nttl e\n" +
		"set e 1 ex 5 ex 50\nttl e\nset e 1 exat 1\nget e\nset e 1 pxat 9223372036854775807\nget e",
	"set refused": "set r 1 ex\nset r 1 ex 0\nset r 1 px -1\nset r 1 ex x\nset r 1 ex 1.5\nset r 1 ex 1 px 1\nset r 1 nx xx\nset r 1 ex 1 keepttl\n" +
		"set r 1 what\nset r 1 ex x what\nset r 1 ex 9223372036854775807\nset r 1 px 9223372036854775807\nset r 1 ex 9223372036854775\nget r",
	"incr": "incr i\nincr i\nget i\nset i -1 ex 100\nincr i\nttl i\nset i 9223372036854775806\nincr i\nincr i\nget i\n" +
		"set i -9223372036854775808\nincr i\nset i 9223372036854775808\nincr i\nset i +1\nincr i\nset i 01\nincr i\nset i -0\nincr i\n" +
		"set i ' 1'\nincr i\nset i ''\nincr i\nset i 1.0\nincr i\nset i -\nincr i",
	"expire": "expire x 10\nttl x\nset x 1\nexpire x 100\nttl x\nexpire x x\nexpire x 9223372036854775807\nexpire x -9223372036854775808\n" +
		"expire x 9223372036854775\nexpire x 0\nget x\nset x 1\nexpire x -5\nttl x\nexpire x -5",
	"expire options": "set o 1\nexpire o 100 xx\nexpire o 100 gt\nexpire o 100 NX\nexpire o 200 nx\nexpire o 50 gt\nexpire o 200 gt xx\nexpire o 300 lt\n" +
		"expire o -1 gt\nttl o\nexpire o 1 nx xx\nexpire o 1 gt lt\nexpire o x What\nset o 1\nexpire o 100 lt\nttl o",
	"wrong type":    "rpush wl a\nset ws 1\nget wl\nincr wl\nset wl 1 get\nset wl 1 nx\nrpush ws a\nblpop none ws wl 0\nset wl 1\nget wl",
	"lists":         "rpush l a b\nrpush l ''\nrpush m c\nexpire l 100\nblpop none l m 0\nttl l\nblpop m l 0\nblpop l 0\nblpop l 0\nttl l\nrpush l d\nttl l",
	"timeouts":      "blpop t 0.01\nping\nblpop t t u .01\nblpop t 1e-2\nblpop t -1\nblpop t x\nblpop t ''\nblpop t nan\nblpop t ' 1'\nblpop t 1_0",
	"subscriber":    "unsubscribe\nunsubscribe z\npublish a 1\nsubscribe a b a\nping\nping x\nGET k\nget\nnope\npublish a 1\nunsubscribe b z\nunsubscribe\nping\nsubscribe a",
	"hello refused": "hello 1\nhello 4\nhello x\nhello 3 what\nhello 3 auth default\nhello 3 auth nobody x\nhello 3 setname 'a b'\nget none",
	"names":         "client getname\nclient setname fox\nCLIENT GETNAME\nclient setname é\nclient setname ''\nclient getname\nclient setname\nclient id 1\nclient",
	"info":          "info nothing\ninfo CLUSTER",

	"bad array length": "ping\n*x\r",
	"bad bulk length":  "*1\r\n$-1\r",
	"huge bulk":        "*1\r\n$9999999999\r",
	"not a bulk":       "*1\r\n+PING\r",
	"open quote":       `echo "a`,
	"glued quote":      `echo 'a'b`,
	"web page":         "POST / HTTP/1.1\r\nHost: localhost\r\n\r\nping\r",
}

func TestKVRepliesAsRedisDoes(t *testing.T) {
	_, ours := rig.Serve(t, "examples/kv-server")
	theirs := rig.ReserveAddr(t)
	_, port, _ := net.SplitHostPort(theirs)
	rig.Start(t, rig.Tool(t, "redis-server"), "--bind", "127.0.0.1", "--port", port,
		"--save", "", "--dir", t.TempDir()).Await("Ready to accept connections")

	for name, script := range kvScripts {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, kvReplies(t, theirs, script), kvReplies(t, ours, script))
		})
	}
	// The reply to HELLO is the same but for the version and the client's id.
	particulars := regexp.MustCompile(`\$\d+\r\n\d+\.\d+\.\d+\r\n|id\r\n:\d+`)
	for name, script := range kvScripts {
		t.Run(name+" in RESP3", func(t *testing.T) {
			replies := func(addr string) string {
				return particulars.ReplaceAllString(kvReplies(t, addr, "hello 3\n"+script), "")
			}
			if name != "web page" { // Redis drops the reply to HELLO as it hangs up.
				assert.Equal(t, replies(theirs), replies(ours))
			}
		})
	}
}

func kvReplies(t *testing.T, addr, script string) string {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	_, err = io.WriteString(conn, script+"\nquit\n")
	require.NoError(t, err)
	replies, err := io.ReadAll(conn)
	require.NoError(t, err, "after %q", replies)
	return string(replies)
}

// kvTool runs one of Redis's programs against addr, and returns its output. It must have no complaint.
func kvTool(t *testing.T, tool, addr, input string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, rig.Tool(t, tool), append([]string{"-u", "redis://" + addr}, args...)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &complaints)
	require.Empty(t, complaints.String())
	return string(out)
}

func TestKVWithRedisCLI(t *testing.T) {
	server, addr := rig.Serve(t, "examples/kv-server")
	cli := func(input string, args ...string) string { return kvTool(t, "redis-cli", addr, input, args...) }
	assert.Equal(t, "OK\na b\n1\n", cli("set k 'a b'\nget k\ndel k\n"))
	assert.Contains(t, cli(strings.Repeat("INCR n\r\n", 50_000), "--pipe"), "errors: 0, replies: 50000")

	largest := strings.Repeat("x", 16<<20)
	assert.Equal(t, "OK\n", cli(largest, "-x", "set", "large"))
	assert.True(t, cli("", "get", "large") == largest+"\n")

	waiter := rig.Start(t, rig.Tool(t, "redis-cli"), "-u", "redis://"+addr, "blpop", "jobs", "0")
	assert.Equal(t, "1\n", cli("", "rpush", "jobs", "paint"))
	waiter.Await("jobs\npaint\n")

	subscriber := rig.Start(t, rig.Tool(t, "redis-cli"), "-u", "redis://"+addr, "subscribe", "news")
	subscriber.Await("subscribe\nnews\n1\n")
	assert.Equal(t, "1\n", cli("", "publish", "news", "hello"))
	subscriber.Await("message\nnews\nhello\n")
	assert.Zero(t, server.Stop())
}

func TestKVWithRedisBenchmark(t *testing.T) {
	for _, depth := range []string{"1", "16"} {
		_, addr := rig.Serve(t, "examples/kv-server")
		out := kvTool(t, "redis-benchmark", addr, "", "-t", "ping,set,get,incr", "-P", depth, "-n", "1600", "-q")
		assert.Equal(t, 5, strings.Count(out, "requests per second"), out) // PING runs both inline and as an array.
		assert.NotRegexp(t, "(?i)error|warning", out)
		assert.Equal(t, "1600\n", kvTool(t, "redis-cli", addr, "", "get", "counter:__rand_int__"))
	}
}
