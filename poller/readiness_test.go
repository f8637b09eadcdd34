package poller

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInputIsReportedUntilItIsRead(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		p.add(ours.fd, 7, Read)
		assert.Empty(t, p.poll())

		peer.send("x")
		assert.Equal(t, Event{7, Readable}, p.next())
		assert.Equal(t, []Event{{7, Readable}}, p.poll())

		ours.receive()
		p.requireQuiet()
	})
}

func TestWritableOnlyWhileThereIsRoom(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		p.add(ours.fd, 1, Write)
		assert.Equal(t, Event{1, Writable}, p.next())

		ours.fill()
		p.requireQuiet()

		peer.drain()
		assert.Equal(t, Event{1, Writable}, p.next())
	})
}

func TestModifyReplacesTokenAndInterest(t *testing.T) {
	want := map[Interest]Ready{Read: Readable, Write: Writable, Read | Write: Readable | Writable}
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		peer.send("x")
		p.add(ours.fd, 0, 0)
		// Every interest follows every other once.
		for i, interest := range []Interest{0, 1, 2, 3, 0, 2, 0, 3, 1, 3, 2, 1, 0} {
			p.modify(ours.fd, Token(i), interest)
			if interest == 0 {
				p.requireQuiet()
				continue
			}
			assert.Equal(t, []Event{{Token(i), want[interest]}}, p.poll())
		}
	})
}

func TestTokensKeepAllTheirBits(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, _ := socketPair(t)
		p.add(ours.fd, 1, Write)
		for _, token := range []Token{0, 1 << 31, 1<<32 - 1, 1 << 32, 1 << 63, MaxToken} {
			p.modify(ours.fd, token, Write)
			assert.Equal(t, token, p.next().Token)
		}
	})
}

func TestHangUpLeavesDataToRead(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		for _, pair := range pairs {
			ours, peer := pair(t)
			p.add(ours.fd, 1, Read)
			peer.send("last words")
			peer.close()

			for _, want := range []string{"last words", ""} {
				assert.Equal(t, Readable, p.next().Ready&(Readable|Failed))
				assert.Equal(t, want, ours.receive())
			}
			require.NoError(t, p.Remove(ours.fd))
		}
	})
}

func TestHalfCloseDoesNotWakeABlockedWriter(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		ours.fill()
		p.add(ours.fd, 1, Read|Write)
		peer.closeWrite()
		assert.Equal(t, Event{1, Readable}, p.next())

		p.modify(ours.fd, 1, Write)
		p.requireQuiet()
	})
}

func TestResetWakesBothDirections(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := tcpPair(t)
		p.add(ours.fd, 1, Read)
		peer.reset()
		assert.Equal(t, Event{1, Readable | Writable | Failed}, p.next())

		_, err := read(ours.fd, make([]byte, 1))
		assert.ErrorIs(t, err, errReset, "the poller must leave the error to its caller")
	})
}

func TestResetWithoutInterestIsReportedOnce(t *testing.T) {
	for name, before := range map[string]func(p rig, ours, peer *end){
		"never any interest": func(rig, *end, *end) {},
		"paused": func(p rig, ours, _ *end) {
			p.modify(ours.fd, 1, Read)
			p.requireQuiet()
			p.modify(ours.fd, 1, 0)
		},
		"after the FIN": func(p rig, ours, peer *end) {
			p.modify(ours.fd, 1, Read)
			peer.closeWrite()
			p.next()
			p.modify(ours.fd, 1, 0)
		},
		"with input unread": func(_ rig, _, peer *end) { peer.send("unread") },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, p rig) {
				ours, peer := tcpPair(t)
				p.add(ours.fd, 1, 0)
				before(p, ours, peer)
				p.requireQuiet()

				peer.reset()
				assert.Equal(t, Event{1, Readable | Writable | Failed}, p.next())
				p.requireQuiet()
			})
		})
	}
}

func TestEventsAreLevelTriggeredAgainAfterAPause(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		// More descriptors change at once than one call has room for.
		var paused []*end
		for range 3 {
			ours, peer := tcpPair(t)
			p.add(ours.fd, 1, 0)
			peer.send("x")
			paused = append(paused, ours)
		}
		p.requireQuiet()
		for _, ours := range paused {
			p.modify(ours.fd, 1, Read)
		}
		_, err := p.Wait(make([]Event, 1), time.Now().Add(patience))
		require.NoError(t, err)
		for range 2 {
			assert.Len(t, p.poll(), len(paused))
		}
	})
}

func TestHangUpWithoutInterestDoesNotSpin(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		p.add(ours.fd, 1, Read)
		p.modify(ours.fd, 1, 0)
		peer.send("kept")
		peer.close()
		p.poll() // Linux reports it once
		p.requireQuiet()

		p.modify(ours.fd, 1, Read)
		assert.NotZero(t, p.next().Ready&Readable)
		assert.Equal(t, "kept", ours.receive())
	})
}

func TestRemovedDescriptorIsSilentThoughADuplicateLives(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		twin, err := duplicate(ours.fd)
		require.NoError(t, err)
		own(t, twin)
		p.add(ours.fd, 1, Read|Write)
		peer.send("x")

		require.NoError(t, p.Remove(ours.fd))
		p.requireQuiet()
		ours.close()
		p.requireQuiet()
	})
}

func TestDescriptorsThatDoNotFitComeNext(t *testing.T) {
	const ready, room = 12, 4
	onEveryBackend(t, func(t *testing.T, p rig) {
		for token := range Token(ready) {
			ours, _ := socketPair(t)
			p.add(ours.fd, token, 0)
			p.modify(ours.fd, token, Write)
		}
		seen := map[Token]bool{}
		for range ready / room {
			events := make([]Event, room)
			n, err := p.Poll(events)
			require.NoError(t, err)
			for _, ev := range events[:n] {
				seen[ev.Token] = true
			}
		}
		assert.Len(t, seen, ready)
	})
}

func TestMistakesInRegistrationAreNamed(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, _ := socketPair(t)
		assert.ErrorIs(t, p.Modify(ours.fd, 1, Read), syscall.ENOENT)
		assert.ErrorIs(t, p.Remove(ours.fd), syscall.ENOENT)
		assert.ErrorIs(t, p.Add(-1, 1, Read), syscall.EBADF)

		p.add(ours.fd, 1, Write)
		assert.ErrorIs(t, p.Add(ours.fd, 2, Read), syscall.EEXIST)
		assert.Equal(t, Event{1, Writable}, p.next(), "the first registration stands")

		for _, path := range []string{"doc.go", "."} {
			file, err := os.Open(path)
			require.NoError(t, err)
			assert.ErrorIs(t, p.Add(int(file.Fd()), 3, Read), errCannotBePolled, path)
			require.NoError(t, file.Close())
		}
	})
}

func TestPassedDeadlineStillReportsWhatIsReady(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		past := time.Now().Add(-time.Hour)
		assert.Empty(t, p.waitUntil(past))

		ours, _ := socketPair(t)
		p.add(ours.fd, 1, Write)
		assert.Equal(t, []Event{{1, Writable}}, p.waitUntil(past))
	})
}
