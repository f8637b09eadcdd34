package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// A redisBus is a channel of Redis pub/sub.
type redisBus struct {
	*redis.Client
	channel string
}

// newRedisBus connects when it is first used.
func newRedisBus(address string) (*redisBus, error) {
	options, err := parseRedisURL(address)
	if err != nil {
		return nil, err
	}
	// The link does the retrying, and logs each outage once.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.DialTimeout, options.ContextTimeoutEnabled = busTimeout, true
	logging.Disable()

	// Channels are common to all databases, but people expect two databases to be two chats.
	return &redisBus{redis.NewClient(options), fmt.Sprintf("evloop-chat:%d", options.DB)}, nil
}

var (
	errNoURL       = errors.New("want a URL such as redis://127.0.0.1:6379")
	errCredentials = errors.New("the user or password needs percent-encoding: write # as %23, / as %2F, ? as %3F and % as %25")
)

// parseRedisURL returns no error that holds any part of a password. One that is not encoded
// can pass for a host, port or path, so an error is quoted only if it has nothing to do with the text before an @.
func parseRedisURL(address string) (*redis.Options, error) {
	address = strings.TrimSpace(address)
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL || strings.ContainsAny(scheme, ":@") {
		return nil, errNoURL
	}
	options, err := redis.ParseURL(address)
	at := strings.LastIndexByte(rest, '@')
	if at < 0 {
		if _, malformed := errors.AsType[*url.Error](err); malformed {
			return nil, errNoURL // "redis://user:password", with the host forgotten, has a bad port
		}
		return options, err
	}
	if err == nil {
		parsed, _ := url.Parse(address) // ParseURL has done so
		if !strings.Contains(parsed.Fragment, "@") && (parsed.Host == "" || !strings.Contains(parsed.Path, "@")) {
			return options, nil
		}
	}
	_, err = redis.ParseURL(scheme + "://" + rest[at+1:])
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		return nil, malformed.Err
	}
	return nil, cmp.Or(err, errCredentials)
}

func (b *redisBus) publish(ctx context.Context, message []byte) error {
	return b.Publish(ctx, b.channel, message).Err()
}

func (b *redisBus) subscribe(ctx context.Context, ready func(), deliver func([]byte)) error {
	subscription := b.Subscribe(ctx, b.channel)
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for {
		// Our own heartbeats come back, so silence means that the connection is dead.
		received, err := subscription.ReceiveTimeout(ctx, busTimeout)
		if err != nil {
			return err
		}
		switch received := received.(type) {
		case *redis.Subscription:
			ready()
		case *redis.Message:
			deliver([]byte(received.Payload))
		}
	}
}
