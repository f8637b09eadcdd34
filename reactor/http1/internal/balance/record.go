package balance

import "time"

const (
	// FirstRest is how long an upstream is out before its first trial. Each failed trial doubles that, up to
	// LongestRest, unless the upstream cannot be reached: finding that out costs no request.
	FirstRest = 2 * time.Second
	// LongestRest is the most that an upstream is out between two trials.
	LongestRest = 30 * time.Second
	// SilentRest is the least after a timeout, since the trial of a hung upstream keeps a client waiting.
	SilentRest = 10 * time.Second

	// Run is how many failures in a row take an upstream out, of the kinds that also happen to a healthy one.
	Run = 5
	// failedChecks is how many health checks in a row must fail, once one has passed.
	failedChecks = 2
	// errorMemory is how long an upstream that has erred gets no more than its share.
	errorMemory = 10 * time.Second
)

// A record is what is known of whether an upstream works.
type record struct {
	// period changes whenever the upstream goes out or comes back. What becomes of a lease from an earlier period
	// is old news, and changes nothing.
	period uint64

	refusals     int    // replies in a row that said that it cannot serve
	losses       int    // requests lost since it last completed one
	lastAnswered uint64 // the highest number of a lease that had a good reply
	erredUntil   time.Time

	rest        time.Duration // zero unless it is out
	restUntil   time.Time
	unreachable bool   // that is why it is out
	vouched     bool   // it has passed a health check since then
	trial       uint64 // the number of the lease that is trying it, or 0
	trialUntil  time.Time

	unhealthy   bool
	passedCheck bool // ever
	checkFaults int  // in a row
}

func (r *record) takeOut(f Fault) {
	switch f {
	case Unreachable:
		r.rest = FirstRest
	case Silent:
		r.rest = min(max(2*r.rest, SilentRest), LongestRest)
	default:
		r.rest = min(max(2*r.rest, FirstRest), LongestRest)
	}
	r.restUntil, r.unreachable, r.vouched, r.trial = time.Now().Add(r.rest), f == Unreachable, false, 0
	r.period++
}

func (r *record) bringBack() {
	r.rest, r.trial, r.refusals, r.losses = 0, 0, 0, 0
	r.period++
}

// dueForTrial reports whether a request may find out if the upstream is back. One at a time is enough.
// A request that could not be repeated elsewhere is risked only if no other has come for a while.
// Where there are health checks, the trial waits for one to pass, unless they are very rare.
func (r *record) dueForTrial(now time.Time, repeatable, checked bool) bool {
	switch {
	case r.trial != 0 && now.Before(r.trialUntil):
		return false
	case checked && !r.vouched:
		return !now.Before(r.restUntil.Add(LongestRest))
	case repeatable || r.unreachable:
		return !now.Before(r.restUntil)
	}
	return !now.Before(r.restUntil.Add(FirstRest))
}

// beginTrial gives a trial a limited time to itself, since a quiet stream may never have a reply.
func (r *record) beginTrial(lease uint64, now time.Time) {
	r.trial, r.trialUntil = lease, now.Add(LongestRest)
}

// NoteCheck takes the result of a health check. It reports whether the matter is in doubt, so that the next check
// should come soon.
//
// A pass does not bring back an upstream that is out although its checks have passed all along: only a request can.
func (b *Balancer[T]) NoteCheck(u *Upstream[T], passed bool) (inDoubt bool) {
	if passed {
		if u.unhealthy {
			u.bringBack()
		}
		u.unhealthy, u.passedCheck, u.vouched, u.checkFaults = false, true, true, 0
	} else {
		u.checkFaults++
		u.unhealthy = u.unhealthy || !u.passedCheck || u.checkFaults >= failedChecks
	}
	b.changed(u)
	return u.checkFaults == 1
}
