// What the phases and the kinds of callback are for, in the page's words.

export const phases = {
  pending: "Runs I/O callbacks that were put off until this turn.",
  idle: "Runs OnIdle hooks. While one is set, the loop never sleeps.",
  prepare: "Runs OnPrepare hooks, just before the poll.",
  poll: "Serves ready sockets, posts and finished jobs. With nothing to do, the loop sleeps here.",
  check: "Runs callbacks from SetImmediate.",
  close: "Tells handlers that their connections have closed.",
  timers: "Runs the timeouts and intervals that are due.",
};

const states = {
  sleep: "Nothing is ready, so the loop sleeps in the poll until a socket, a timer or another goroutine wakes it.",
  start: "Before its first turn, the loop runs the ticks and microtasks that are already queued.",
  stopped: "The loop is not running. Callbacks that are queued now wait until it runs.",
};

export const cuttingIn = "Ticks and microtasks have no phase: they cut in after every callback, ticks first, until none is left.";

export const enteringAtTimers = "A turn begins at pending, but Run enters the ring here, as Node does: timers that came due before it started go first.";

export const cutsIn = kind => kind === "tick" || kind === "microtask" || kind === "after drain";

// placeOf gives the phase on the ring. Sleeping is part of the poll.
export const placeOf = phase => (phase === "sleep" ? "poll" : phase);

export const hueOf = (phase, site) => (site && cutsIn(site.kind) ? "cut-in" : placeOf(phase));

export const explain = phase => states[phase] ?? `The ${phase} phase ${phases[phase][0].toLowerCase()}${phases[phase].slice(1)}`;

const reasons = {
  "tick": "A tick cuts in as soon as the code that queued it has returned, before any microtask.",
  "microtask": "A microtask, such as a promise's callback, cuts in once the ticks have run.",
  "after drain": "No tick or microtask is left, so an AfterDrain callback runs.",
  "timeout": "A timeout is due, and the loop has reached the timers phase.",
  "interval": "An interval is due, and the loop has reached the timers phase.",
  "immediate": "An immediate runs in the check phase, straight after the poll.",
  "post": "A function that was posted to the loop runs in the poll phase.",
  "job done": "A worker has finished a job, and its result is delivered in the poll phase.",
  "watcher": "The poll found a watched descriptor ready.",
  "new handler": "A client has connected, and gets a handler.",
  "TLS started": "A connection has finished its TLS handshake.",
  "OnOpen": "A connection has opened, and its handler is told.",
  "OnData": "A socket has bytes, and its handler gets them.",
  "OnDrain": "A connection's full output queue has emptied.",
  "OnEOF": "A peer has finished sending.",
  "OnTimeout": "A connection has been idle past its timeout.",
  "OnShutdown": "The loop is shutting down, and tells each connection.",
  "OnTakeOver": "A connection has been given a new handler, which is told.",
  "OnBroken": "A peer has gone while reading is paused and some of its input is left.",
  "OnMemoryLimit": "The loop is over its memory limit, and this connection holds the most.",
  "OnEvict": "The listener is full, and this idle connection makes room for a new client.",
  "OnClose": "A connection has closed. Its handler hears of it in the close phase, never inside the call that closed it.",
};

export const reasonFor = (kind, phase) => reasons[kind] ?? `A ${kind} runs in the ${placeOf(phase)} phase.`;
