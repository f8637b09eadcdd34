package inbox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/inbox"
)

func newInbox(wake func()) *inbox.Inbox {
	return &inbox.Inbox{Host: inbox.Host{
		Wake:  wake,
		Now:   func() time.Duration { return 0 },
		Call:  func(t inbox.Task) { t.Fn() },
		Ticks: func() {},
	}}
}

func TestEveryChangePreventsASleepOrEndsItWithOneWakeUp(t *testing.T) {
	changes := map[string]func(*inbox.Inbox){
		"post":     func(in *inbox.Inbox) { in.Post(inbox.Task{}) },
		"own post": func(in *inbox.Inbox) { in.PostOwn(inbox.FromHelper, nil) },
		"result":   func(in *inbox.Inbox) { in.PostResult(inbox.FromHelper, 0, nil) },
		"stop":     (*inbox.Inbox).AskStop,
		"shutdown": func(in *inbox.Inbox) { in.AskShutdown(0) },
		"nudge":    (*inbox.Inbox).Nudge,
	}
	for name, change := range changes {
		wakes := 0
		awake, asleep := newInbox(func() { wakes++ }), newInbox(func() { wakes++ })
		change(awake)
		assert.False(t, awake.FallAsleep(), name)
		assert.Zero(t, wakes, name)

		require.True(t, asleep.FallAsleep())
		change(asleep)
		assert.Equal(t, 1, wakes, name)
		for _, further := range changes {
			further(asleep)
		}
		assert.Equal(t, 1, wakes, name)
	}
}

func TestLoopMaySleepOnlyWhenNoPostIsLeft(t *testing.T) {
	in := newInbox(nil)
	for range 2500 { // more than one share
		in.Post(inbox.Task{Fn: func() {}})
	}
	in.Post(inbox.Task{Fn: func() { in.Post(inbox.Task{Fn: func() {}}) }})
	for _, left := range []int{501, 1, 0} {
		require.False(t, in.FallAsleep())
		in.RunPosts(false)
		require.Equal(t, left, in.Len())
	}
	assert.True(t, in.FallAsleep())
}
