package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// evloop runs a command that ends by itself. A server is stopped as soon as it has started.
func evloop(t *testing.T, args ...string) (status int, stdout, stderr string) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out, errOut strings.Builder
	return run(ctx, args, &out, &errOut), out.String(), errOut.String()
}

func TestHelpNamesEveryCommand(t *testing.T) {
	for _, args := range [][]string{nil, {"-h"}, {"--help"}, {"help"}} {
		status, stdout, stderr := evloop(t, args...)
		assert.Zero(t, status)
		assert.Empty(t, stderr)
		for _, command := range []string{"serve", "proxy", "lesson", "version"} {
			assert.Contains(t, stdout, "evloop "+command)
		}
	}
}

func TestEveryCommandExplainsItself(t *testing.T) {
	for _, command := range []string{"serve", "proxy", "lesson", "version"} {
		status, stdout, stderr := evloop(t, command, "-h")
		assert.Zero(t, status)
		assert.Empty(t, stderr)
		assert.Contains(t, stdout, "evloop "+command)
	}
}

func TestServeKeepsItsFlagsAndDefaults(t *testing.T) {
	_, help, _ := evloop(t, "serve", "-h")
	defaults := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^  (-.*)\n.*?(?:\(default (.*)\))?$`).FindAllStringSubmatch(help, -1) {
		defaults[match[1]] = match[2]
	}
	assert.Equal(t, map[string]string{
		"-addr HOST:PORT": `"127.0.0.1:8080"`, "-loops N": "1", "-max-body BYTES": "16777216", "-max-memory BYTES": "536870912",
		"-access-log FILE": "", "-cert FILE": "", "-dir DIR": "", "-hidden": "", "-http2": "true", "-inspect HOST:PORT": "", "-key FILE": "", "-proxy-protocol CIDR": "",
		"-access-log-format FORMAT": "combined", "-trust CIDR": "", "-grace TIME": "5s",
		"-header-timeout TIME": "10s", "-body-timeout TIME": "30s", "-write-timeout TIME": "30s", "-idle-timeout TIME": "1m15s",
	}, defaults)
}

func TestVersionComesFromTheBuild(t *testing.T) {
	info, _ := debug.ReadBuildInfo()
	status, stdout, _ := evloop(t, "version")
	assert.Zero(t, status)
	assert.Equal(t, []string{"evloop", info.Main.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, strings.Fields(stdout))
}

func TestBadInputGivesOneLineThatNamesTheCause(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	junk := filepath.Join(t.TempDir(), "junk")
	require.NoError(t, os.WriteFile(junk, []byte("junk"), 0o600))

	for _, c := range []struct {
		args   string
		status int
		cause  string
	}{
		{"sevre", exitUsage, `unknown command "sevre"`},
		{"version|now", exitUsage, `unexpected argument "now"`},
		{"serve|:80", exitUsage, `unexpected argument ":80"`},
		{"serve|-port\n\x1b[2J", exitUsage, "not defined: -port  [2J"},
		{"serve|-addr", exitUsage, "needs an argument: -addr"},
		{"serve|-addr=", exitUsage, "-addr is empty"},
		{"serve|-addr|8080", exitFailure, "missing port"},
		{"serve|-addr|127.0.0.1:99999", exitFailure, "invalid port"},
		{"serve|-addr|" + taken.Addr().String(), exitFailure, "address already in use"},
		{"serve|-loops|2|-addr|" + taken.Addr().String(), exitFailure, "address already in use"},
		{"serve|-inspect|" + taken.Addr().String(), exitFailure, "address already in use"},
		{"serve|-loops|0", exitUsage, "at least 1"},
		{"serve|-loops|5000", exitUsage, "-loops must be from 1 to 4096"},
		{"serve|-max-body|10MB", exitUsage, "with no unit"},
		{"serve|-max-body|-1", exitUsage, "at least 1"},
		{"serve|-dir|" + junk, exitFailure, "not a directory"},
		{"serve|-dir|" + junk + "s", exitFailure, "-dir: open " + junk + "s"},
		{"serve|-cert|" + junk, exitUsage, "must be given together"},
		{"serve|-key|" + junk, exitUsage, "must be given together"},
		{"serve|-cert|" + junk + "|-key|" + junk, exitFailure, "PEM"},
		{"serve|-max-memory|1G", exitUsage, "with no unit"},
		{"serve|-access-log|" + junk + "s/log", exitFailure, "-access-log: open"},
		{"serve|-proxy-protocol|10.0.0.1, 10.0.0.0/33", exitUsage, `"10.0.0.0/33" is neither a network`},
		{"proxy", exitUsage, "-to is required"},
		{"proxy|-to=", exitUsage, "URL to pass requests on to is missing"},
		{"proxy|-to|127.0.0.1:3000", exitUsage, "127.0.0.1:3000"},
		{"proxy|-to|http://127.0.0.1:1|-route|/a=ftp://b.test", exitUsage, "ftp://b.test"},
		{"proxy|-to|http://LocalHost:8080/", exitUsage, "http://LocalHost:8080/ is the proxy's own address"},
		{"proxy|-addr|:80|-to|http://[::1]", exitUsage, "own address"},
		{"proxy|-route|/api", exitUsage, `"/api" for flag -route: the URL`},
		{"proxy|-route|api=http://b.test", exitUsage, "[HOST]/PREFIX=URL"},
		{"proxy|-route|http://a.test/=http://b.test", exitUsage, "no scheme or port"},
		{"proxy|-route|a.test:80/=http://b.test", exitUsage, "no scheme or port"},
		{"proxy|-route|/api/*=http://b.test", exitUsage, "no wildcard"},
		{"proxy|-route|/%zz=http://b.test", exitUsage, "bad escape"},
		{"serve|-loops|2|-loops|3", exitUsage, "-loops: it may be given only once"},
		{"serve|-dir|.|-dir|..", exitUsage, "-dir: it may be given only once"},
		{"serve|-http2|-http2=false", exitUsage, "only once"},
		{"serve|-max-memory|1|-max-memory|2", exitUsage, "only once"},
		{"serve|-addr|127.0.0.1:0|-addr|" + taken.Addr().String(), exitFailure, "address already in use"},
		{"serve|-addr|https://127.0.0.1:0", exitUsage, "needs -cert and -key"},
		{"serve|-addr|ftp://127.0.0.1:0", exitUsage, "http://HOST:PORT"},
		{"serve|-grace|5", exitUsage, "with its unit"},
		{"serve|-access-log-format|json", exitUsage, "needs -access-log"},
		{"serve|-access-log-format|xml", exitUsage, "combined or json"},
		{"proxy|-config|" + junk + "s", exitFailure, "-config: open"},
		{"proxy|-config|" + junk, exitUsage, junk + `:1: unexpected argument "junk"`},
		{"proxy|-to|http://127.0.0.1:1/,http://127.0.0.1:2/", exitUsage, "it is a list"},
		{"proxy|-to|h2c://127.0.0.1:8080", exitUsage, "own address"},
		{"proxy|-to|dir:" + junk, exitUsage, "not a directory"},
		{"proxy|-to|spa:" + filepath.Dir(junk), exitUsage, "index.html"},
		{"proxy|-to|dir:.|-to|http://127.0.0.1:1", exitUsage, "a folder shares it with nothing"},
		{"proxy|-to|dir:.|-health|/=/up", exitUsage, "is to a folder"},
		{"proxy|-to|dir:.|-health|/a|-health|/b", exitUsage, "only once"},
		{"proxy|-to|dir:.|-health|up", exitUsage, "begins with a slash"},
		{"proxy|-to|dir:.|-health-interval|0", exitUsage, "more than 0"},
		{"proxy|-to|dir:.|-strip|/api", exitUsage, "there is no route /api"},
		{"proxy|-to|dir:.|-sticky|cookie", exitUsage, "cookie:NAME"},
		{"proxy|-to|dir:.|-weight|http://a.test=2", exitUsage, "no -to or -route has the URL"},
		{"proxy|-to|dir:.|-header|X-Frame-Options DENY", exitUsage, "NAME: VALUE"},
		{"proxy|-to|dir:.|-header|Content-Length: 1", exitUsage, "the proxy's own"},
		{"proxy|-to|dir:.|-request-header|X-Real-IP: $remote_addr", exitUsage, "has a variable"},
		{"proxy|-to|dir:.|-redirect-https", exitUsage, "needs -cert"},
		{"proxy|-to|dir:.|-redirect-https|-addr|127.0.0.1:0|-cert|a|-key|b", exitUsage, "needs an address without TLS"},
		{"serve|-http2|false", exitUsage, "write it as -http2=false"},
	} {
		status, stdout, stderr := evloop(t, strings.Split(c.args, "|")...)
		assert.Equal(t, c.status, status, c.args)
		assert.Empty(t, stdout, c.args)
		assert.Regexp(t, "^evloop: .*"+regexp.QuoteMeta(c.cause)+".*\n$", stderr)
	}
}
