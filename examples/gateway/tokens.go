package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/promise"
)

// Answers are kept for keepFor. The other two bound what clients can make the cache hold.
const keepFor, maxKept, maxToken = time.Minute, 10_000, 8 << 10

type userKey struct{}

// tokens asks another service whose a token is. Only the loop uses it, so it needs no lock.
type tokens struct {
	loop   *reactor.Loop
	client *http1.Client
	url    string
	users  map[string]*promise.Promise[string] // promises, so that requests which come together ask once
}

func newTokens(loop *reactor.Loop, url string) *tokens {
	client := http1.NewClient(loop, &http1.ClientConfig{Timeout: 2 * time.Second})
	return &tokens{loop, client, url, map[string]*promise.Promise[string]{}}
}

// require lets only requests with a good token through. It is Streaming, so an upload waits for the verdict.
func (t *tokens) require(next http1.Handler) http1.Handler {
	return http1.Streaming(http1.Async(func(task *promise.Task, w *http1.Response, r *http1.Request) error {
		switch user, err := promise.Await(task, t.userOf(tokenOf(r))); {
		case err != nil:
			t.loop.Logger().Warn("a token was not checked", "err", err)
			w.Refuse(http.StatusServiceUnavailable, "the token cannot be checked now")
		case user == "":
			w.SetHeader("WWW-Authenticate", "Bearer")
			w.SetStatus(http.StatusUnauthorized)
		default:
			r.SetValue(userKey{}, user)
			w.Continue(next)
		}
		return nil
	}))
}

// tokenOf also looks in the query, since a browser's EventSource and WebSocket cannot set a header.
func tokenOf(r *http1.Request) string {
	if scheme, token, _ := strings.Cut(r.Header("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	query, _ := url.ParseQuery(r.RawQuery())
	return query.Get("access_token")
}

// userOf gives "" for a token that is not good.
func (t *tokens) userOf(token string) *promise.Promise[string] {
	if token == "" || len(token) > maxToken {
		return promise.Resolved(t.loop, "")
	}
	if user := t.users[token]; user != nil {
		return user
	}
	question := http1.ClientRequest{URL: t.url, Header: http.Header{"Authorization": {"Bearer " + token}}}
	user := promise.Then(t.client.Fetch(context.Background(), question), readUser)
	if len(t.users) < maxKept {
		t.users[token] = user
		expiry := t.loop.SetTimeout(keepFor, func() { delete(t.users, token) })
		expiry.Unref()
		user.Catch(func(error) (string, error) {
			expiry.Reset(0) // A failure is not kept.
			return "", nil
		})
	}
	return user
}

func readUser(reply *http1.Reply) (string, error) {
	switch reply.Status {
	case http.StatusOK:
		return strings.TrimSpace(string(reply.Body)), nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return "", nil
	}
	return "", fmt.Errorf("the service answered %d", reply.Status)
}
