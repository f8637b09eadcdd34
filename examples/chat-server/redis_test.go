package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoPartOfAPasswordReachesAnError(t *testing.T) {
	for _, scheme := range []string{"redis", "rediss", "unix"} {
		for _, password := range []string{"secret#x", "123#x", "se/cret", "12/34", "se?cret", "1?secret=x", "se%zzret", "se cret", "a@b#secret", "#secret"} {
			_, err := parseRedisURL(scheme + "://u:" + password + "@" + map[bool]string{true: "/run/redis", false: "host"}[scheme == "unix"])
			assert.Equal(t, errCredentials, err, "%s %s", scheme, password)
		}
	}
	for _, address := range []string{"redis://u:secret", "u:secret@host", "u:secret://x@host"} {
		_, err := parseRedisURL(address)
		assert.Equal(t, errNoURL, err, address)
	}
}

func TestRedisURLsWithAnAtSign(t *testing.T) {
	for address, want := range map[string][2]string{
		"REDIS://u:se%23cret@host:1/2":      {"host:1", "se#cret"},
		"redis://:a@b@host":                 {"host:6379", "a@b"},
		"redis://host:1?client_name=me@web": {"host:1", ""},
		"unix://u:secret@/run/redis@1":      {"/run/redis@1", "secret"},
	} {
		options, err := parseRedisURL(" " + address + "\n")
		require.NoError(t, err, address)
		assert.Equal(t, want, [2]string{options.Addr, options.Password})
	}
}
