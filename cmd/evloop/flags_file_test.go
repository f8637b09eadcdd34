package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func readConfig(t *testing.T, text string, args ...string) (*options, error) {
	dir := t.TempDir()
	writeFile(t, dir, "site.conf", text)
	return readProxyOptions(append(args, "-config", filepath.Join(dir, "site.conf")), io.Discard)
}

func TestConfigFileReadsAlikeHoweverItWasSavedOrTyped(t *testing.T) {
	const clean = "-to http://a.test\n-header \"Link: <b#c>; é\"\n-compress\n-loops 2\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark": "\ufeff" + clean,
		"joined files":    "\ufeff# a\n\ufeff" + clean,
		"UTF-16":          utf16,
		"no last newline": strings.TrimSpace(clean),
		"spaces":          "\n \t\n  -to \t http://a.test \n\n-header\u00a0' Link :  <b#c>; é '\t\n\t-compress  \n-loops ' 2'",
		"comments":        "# it's ours\n" + strings.ReplaceAll(clean, "\n", " # -to \"http://b.test\n"),
		"equals":          "--to=http://a.test\n-header='Link: <b#c>; é'\n-compress=true\n-loops=\"2\"",
		"escapes":         `-to http://a.test -header Link:\ <b\#c>;\ é -compress -loops 2`,
		"from a script":   strings.ReplaceAll(clean, "\n", " \\\n"),
	} {
		o, err := readConfig(t, text)
		require.NoError(t, err, name)
		require.Len(t, o.gateway.routes[0].upstreams, 1, name)
		assert.Equal(t, "http://a.test", o.gateway.routes[0].upstreams[0].URL, name)
		assert.Equal(t, []header{{name: "Link", value: "<b#c>; é"}}, o.gateway.all.replyHeaders, name)
		assert.Equal(t, []any{true, count(2)}, []any{o.gateway.compress, o.loops}, name)
	}
}

func TestBackslashesOfAWindowsPathStay(t *testing.T) {
	words, err := splitWords(`-cert C:\new\a.pem -key "\\host\my keys\b.pem" "a \"b\"" ''`)
	require.NoError(t, err)
	assert.Equal(t, []string{"-cert", `C:\new\a.pem`, "-key", `\\host\my keys\b.pem`, `a "b"`, ""}, words)
}

func TestAFaultInAConfigFileNamesItsLine(t *testing.T) {
	for line, cause := range map[string]string{
		"-tp http://b.test":          "not defined: -tp",
		"to http://b.test":           `unexpected argument "to"`,
		"-to":                        "needs an argument",
		"-to b.test:80":              "the URL must begin",
		"-to http://b.test;":         "semicolon",
		"-header X-A: b":             "needs quotes",
		`-header "X-A: b`:            "quote is not closed",
		"-compress false":            `unexpected argument "false"`,
		"-h":                         "help",
		"-config other.conf":         "on the command line",
		"-grace 2s":                  "site.conf:1 already",
		"-loops 3":                   "on the command line already",
		"-strip /none":               "no route /none",
		"-cert a.pem":                "together",
		"-trust 10.0.0/8":            "neither a network",
		"-addr https://127.0.0.1:0":  "needs -cert",
		"-weight http://a.test=1e3":  "whole number",
		"-route /static=dir:nowhere": "nowhere",
	} {
		_, err := readConfig(t, "-grace 1s\r\n\r\n"+line+"\r\n-to http://a.test\r\n", "-loops", "2")
		assert.ErrorContains(t, err, "site.conf:3: ", line)
		assert.ErrorContains(t, err, cause, line)
	}
}
