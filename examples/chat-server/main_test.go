package main

import (
	"bufio"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

const freePort = "127.0.0.1:0"

func TestDefaults(t *testing.T) {
	byDefault := limits{members: 100_000, rooms: 10_000}
	for args, want := range map[string]options{
		"":                  {addr: "127.0.0.1:4000", http: "127.0.0.1:4080", limits: byDefault},
		"-addr :1":          {addr: ":1", http: freePort, limits: byDefault},
		"-http :2":          {addr: "127.0.0.1:4000", http: ":2", limits: byDefault},
		"-addr :1 -http :2": {addr: ":1", http: ":2", limits: byDefault},
	} {
		var o options
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		o.define(flags)
		require.NoError(t, flags.Parse(strings.Fields(args)))
		require.NoError(t, o.complete())
		assert.Equal(t, want, o, args)
	}
}

func TestMistakesAreOneLine(t *testing.T) {
	taken, err := net.Listen("tcp", freePort)
	require.NoError(t, err)
	defer taken.Close()
	busy := taken.Addr().String()

	for _, c := range [][3]string{
		{"-addr", busy, "-addr: listen tcp " + busy},
		{"-addr", "4000", "missing port"},
		{"-addr", "", "-addr is empty"},
		{"-http", busy, "-http: listen tcp " + busy},
		{"-inspect", busy, busy},
		{"-redis", "127.0.0.1:1", "-redis: want a URL"},
		{"-redis", "http://127.0.0.1:1", "scheme"},
		{"-redis", "redis://:secret@127.0.0.1:port", `-redis: invalid port ":port"`},
		{"-max-members", "0", "-max-members must"},
		{"-max-rooms", "0", "-max-rooms must"},
		{"-max-memory", "1G", "-max-memory"},
		{"-redis", "redis://u:secret#x@127.0.0.1:1", "percent-encoding"},
		{"-rate", "-1", "-rate must"},
	} {
		clitest.RequireRefusal(t, c[2], "-addr", freePort, c[0], c[1])
	}
}

func awaitLine(t *testing.T, input *bufio.Reader, part string) {
	t.Helper()
	for line := ""; !strings.Contains(line, part); {
		var err error
		line, err = input.ReadString('\n')
		require.NoError(t, err, "waiting for %q", part)
	}
}

func TestFlagsTakeEffect(t *testing.T) {
	noRedis := "unix:///" + filepath.ToSlash(filepath.Join(t.TempDir(), "none"))
	p := clitest.Serve(t, "-addr", freePort, "-inspect", freePort, "-redis", noRedis,
		"-max-members", "1", "-max-rooms", "1", "-rate", "3")
	fox := p.Dial()
	input := bufio.NewReader(fox)
	awaitLine(t, input, linkDown)
	_, err := io.WriteString(fox, "/join den\n"+strings.Repeat("hello\n", 100))
	require.NoError(t, err)
	awaitLine(t, input, "the limit is 1 room")
	awaitLine(t, input, "the limit is 3 lines a second")
	late := p.Dial()
	awaitLine(t, bufio.NewReader(late), "its limit is 1 member")
	require.NoError(t, late.Close())

	p.Signal(os.Interrupt)
	awaitLine(t, input, "shutting down")
	require.NoError(t, fox.Close())
	exit := p.Wait()
	assert.Zero(t, exit.Status)
	assert.Regexp(t, `^listening on http://127.0.0.1:\d+ for browsers\ninspector on http://127.0.0.1:\d+/\n$`, exit.Stdout)
	assert.Regexp(t, `^[^\n]*the link to Redis is down[^\n]*\n$`, exit.Stderr)
}
