'use strict';
// Prints scheduling programs as {name, program} lines; run.js --record adds "expect".
//
//   node generate.js core|busy|promises|async FIRST_SEED COUNT   the first COUNT race-free seeds
//   node generate.js named-core|named-promises|named-async       the named cases

const { createHash } = require('node:crypto');
const { interpret, ignoreProgramRejections } = require('./run.js');

// Random programs. Every duration is 0 or a multiple of 50 ms.

function random(seed) {
  let block = 0;
  let bytes = Buffer.alloc(0);
  return (n) => {
    if (!bytes.length) bytes = createHash('sha512').update(`${seed}/${block++}`).digest();
    const v = bytes.readUInt16LE(0);
    bytes = bytes.subarray(2);
    return v % n;
  };
}

const MIXES = {
  core: [
    { log: 2, tick: 6, microtask: 6, immediate: 4, timeout: 3, interval: 1, clear: 1 },
    { log: 1, tick: 4, microtask: 4, timeout: 7, interval: 3, clear: 2, refresh: 2 },
    { log: 1, tick: 4, microtask: 4, immediate: 9, timeout: 2, clear: 4 },
    { tick: 2, microtask: 2, immediate: 1, timeout: 7, interval: 2, clear: 2, refresh: 5, unref: 2, ref: 1 },
    { tick: 2, microtask: 2, immediate: 1, timeout: 4, interval: 1, weak: 5, refresh: 2, unref: 2, ref: 2 },
    { tick: 2, microtask: 2, immediate: 1, timeout: 3, weak: 6, refresh: 3, ref: 2 },
    { log: 1, tick: 3, microtask: 3, immediate: 4, timeout: 5, interval: 2, clear: 2, refresh: 2, unref: 1 },
  ],
  busy: [
    { tick: 1, microtask: 1, immediate: 9, timeout: 5, busy: 5 },
    { tick: 2, microtask: 2, immediate: 6, timeout: 6, interval: 2, busy: 4, clear: 1, refresh: 1 },
    { immediate: 2, timeout: 4, interval: 4, busy: 6 },
  ],
  promises: [
    { tick: 2, microtask: 3, source: 2, chain: 10, settle: 3, ruler: 1 },
    { tick: 1, microtask: 1, source: 4, chain: 6, settle: 4, combine: 5, ruler: 1 },
    { tick: 2, microtask: 2, immediate: 2, timeout: 3, interval: 1, clear: 1, source: 3, chain: 7, settle: 5, combine: 2 },
  ],
  async: [
    { async: 8, tick: 3, microtask: 3, source: 2, chain: 3, settle: 2, ruler: 1 },
    { async: 7, tick: 1, microtask: 1, source: 3, chain: 2, settle: 4, combine: 4, ruler: 1 },
    { async: 8, log: 1, tick: 2, microtask: 2, immediate: 2, timeout: 2, interval: 1, clear: 1, sleep: 3, source: 2, chain: 2, settle: 4, combine: 1 },
  ],
};

function candidate(kind, seed) {
  const int = random(`${kind}/${seed}`);
  const pick = (items) => items[int(items.length)];
  const bag = Object.entries(pick(MIXES[kind])).flatMap(([op, weight]) => Array(weight).fill(op));
  const delays = Array.from({ length: 1 + int(4) }, () => pick([0, 50, 100, 150, 200, 250, 350]));
  const handles = [];
  const weak = [];
  const controls = [];
  const used = new Set();
  const made = [];
  let serial = 0;
  const label = (letter) => letter + ++serial;

  // scope holds the promises that are certain to exist when these ops run.
  function block(budget, depth, parents, scope) {
    const ops = [];
    const use = (p) => { used.add(p); return p.id; };
    const recent = () => (int(2) ? scope.at(-1) : pick(scope));
    const define = (o) => { o.id = label('p'); made.push(o); scope.push(o); ops.push(o); return o; };
    const source = () => {
      const op = pick(['resolved', 'resolved', 'resolved', 'rejected', 'pending']);
      return define(op === 'pending' ? { op } : { op, value: label(op === 'resolved' ? 'v' : 'e') });
    };
    const fill = (o, inner) => {
      const size = depth < 4 && int(4) ? int(1 + Math.min(budget, 10 - 2 * depth)) : 0;
      budget -= size;
      if (size) o.body = block(size, depth + 1, [...parents, o], inner);
    };
    const chain = (from) => {
      const op = pick(from.op === 'rejected' || from.throw ?
        ['catch', 'catch', 'catch', 'then', 'finally'] : ['then', 'then', 'then', 'then', 'then', 'catch', 'finally']);
      const o = { op, on: use(from), log: label(op === 'then' ? 'h' : op[0]) };
      const inner = [...scope];
      if (int(2)) fill(o, inner);
      const outcome = int(6);
      if (op === 'then' && outcome < 2) o.return = use(int(2) ? inner.at(-1) : pick(inner));
      else if (op !== 'finally' && outcome === 2) o.throw = label('e');
      else if (op !== 'finally') o.value = label('v');
      define(o);
    };
    const task = () => {
      const o = { op: 'async', log: label('a') };
      const inner = [...scope];
      const size = depth < 4 ? 1 + int(10 - 2 * depth) : 0;
      budget -= size >> 1;
      if (size) o.body = block(size, depth + 1, [...parents, o], inner);
      const outcome = int(6);
      if (outcome === 0 && inner.length) o.return = use(pick(inner));
      else if (outcome === 1) o.throw = label('e');
      else o.value = label('v');
      define(o);
    };

    while (budget-- > 0) {
      const op = parents.at(-1)?.op === 'async' && int(2) ? 'await' : pick(bag);
      if (op === 'async') {
        task();
      } else if (op === 'await') {
        ops.push({ op, on: use(scope.length && int(5) ? recent() : source()), log: label('w'), ...(int(4) && { catch: true }) });
      } else if (op === 'sleep') {
        define({ op, ms: pick(delays), value: label('v') });
      } else if (op === 'log') {
        ops.push({ op, log: label('l') });
      } else if (op === 'busy') {
        ops.push({ op, ms: pick([50, 100, 150, 300]) });
      } else if (['clear', 'refresh', 'unref', 'ref'].includes(op)) {
        ops.push({ op });
        controls.push({ o: ops.at(-1), parents, earlier: handles.slice(-3) });
      } else if (op === 'weak') {
        // A timer that is unref'd as soon as it is set.
        const id = label('u');
        const o = { ...(int(4) ? { op: 'timeout' } : { op: 'interval', n: 3 }), ms: pick(delays) + pick([0, 50, 300]), log: id, id };
        handles.push(o);
        weak.push(o);
        fill(o, [...scope]);
        ops.push(o, { op: 'unref', on: id });
      } else if (op === 'source') {
        source();
      } else if (op === 'chain') {
        chain(scope.length ? recent() : source());
      } else if (op === 'settle') {
        const open = scope.filter((p) => p.op === 'pending');
        const how = pick(['resolve', 'resolve', 'reject']);
        if (open.length) ops.push({ op: how, on: use(pick(open)), value: label(how === 'resolve' ? 'v' : 'e') });
      } else if (op === 'combine') {
        while (scope.length < 2) source();
        const of = Array.from({ length: pick([0, 1, 2, 2, 2, 2, 3, 3, 3, 4]) }, () => use(pick(scope)));
        chain(define({ op: pick(['all', 'race', 'any', 'allSettled']), of }));
      } else if (op === 'ruler') {
        // Nested microtasks, against which promise callbacks show how many hops they took.
        const nest = (n) => ({ op: 'microtask', log: label('m'), ...(n > 1 && { body: [nest(n - 1)] }) });
        ops.push(nest(3 + int(3)));
        budget -= 2;
      } else {
        const o = { op };
        if (op === 'timeout' || op === 'interval') o.ms = pick(delays);
        if (op === 'interval') o.n = 2 + int(2);
        o.log = label({ tick: 'n', microtask: 'm', immediate: 'i', timeout: 't', interval: 'r' }[op]);
        if (op !== 'tick' && op !== 'microtask') handles.push(o);
        fill(o, [...scope]);
        ops.push(o);
      }
    }
    return ops;
  }

  const program = block(kind === 'busy' ? 10 + int(14) : 16 + int(22), 0, [], []);
  for (const { o, parents, earlier } of controls) {
    const fits = (h) => handles.includes(h) && (o.op === 'clear' || h.op !== 'immediate');
    const owner = parents.findLast((h) => handles.includes(h));
    const peers = handles.slice(handles.indexOf(owner) + 1).filter((h) => h.op === owner?.op && h.ms === owner.ms);
    const choices = { clear: [parents, earlier, peers, peers, handles], ref: [weak], refresh: [parents, earlier, weak, handles] };
    const near = pick(choices[o.op] ?? [parents, earlier, handles]).filter(fits);
    const pool = near.length ? near : handles.filter(fits);
    if (!pool.length) {
      Object.assign(o, { op: 'log', log: label('l') });
      continue;
    }
    const target = pick(pool);
    o.on = target.id = target.log;
    if (o.op === 'refresh') o.n = 1 + int(2);
  }
  for (const p of made) if (!used.has(p)) delete p.id;
  return program;
}

// The race filter. It replays a program along every schedule that a real clock could
// produce, given that the loop is never as much as 50 ms late. Timers and immediates are
// simulated; ticks and promises are Node's own. No expected log comes from here.

const settle = (fn) => new Promise((resolve) => { setImmediate(fn); setImmediate(resolve); });

async function replay(program, choose) {
  const log = [];
  const quirks = new Set();
  let now = 0;
  let timers = []; // in the order in which they were armed
  let dropped = []; // deadlines given up by clear or refresh, which Node's lists may remember
  let immediates = [];
  let draining = null; // the timer whose ticks and microtasks are running
  let lagging = false; // the last pass left a due timer behind, so Node waits 1 ms more

  const disarm = (t) => {
    if (timers.includes(t)) dropped.push({ ms: t.ms, due: t.due });
    timers = timers.filter((u) => u !== t);
  };
  const arm = (t, from) => {
    disarm(t);
    Object.assign(t, { due: from + t.ms, fresh: true, spent: false });
    if (timers.some((u) => u.ms === t.ms && u.due > t.due)) quirks.add('interval behind a later deadline');
    timers.push(t);
    return t;
  };
  const start = (repeats) => (fn, ms) => arm({
    fn, ms, repeats, held: true,
    ref() { this.held = true; },
    unref() { this.held = false; },
    refresh() {
      if (this.cleared && this.spent) quirks.add('refresh after fire and clear');
      if (this.cleared) return;
      if (draining?.ms === ms && timers.find((u) => u.ms === ms) === this && !this.fresh && this.due <= now) {
        quirks.add('refresh of the next due timer from a drain');
      }
      arm(this, now);
    },
  }, now);
  const host = {
    setTimeout: start(false),
    setInterval: start(true),
    clearTimeout(t) { t.cleared = true; disarm(t); },
    setImmediate(fn) { immediates.push({ fn }); return immediates.at(-1); },
    clearImmediate(i) { i.cleared = true; immediates = immediates.filter((j) => j !== i); },
    busy(ms) { now += ms; lagging = false; },
  };
  const alive = () => immediates.length > 0 || timers.some((t) => t.held);
  const earliest = (ts) => Math.min(...ts.map((t) => t.due));

  async function timerPass() {
    const at = now;
    for (const t of timers) t.fresh = false;
    for (let last = null; log.length < 200;) {
      const due = timers.filter((t) => t.due <= at && !t.fresh && timers.find((u) => u.ms === t.ms) === t);
      if (!due.length) break;
      // Only timers with the same delay keep their order when their deadlines coincide.
      const first = earliest(due);
      const options = due.filter((t) => t.due === first || t.ms === last?.ms ||
        dropped.some((d) => d.ms === t.ms && d.due <= first));
      // A timer that is only just due may miss this pass.
      const mayEnd = first === at || (lagging && !last);
      const endShows = immediates.length > 0 || !alive() ||
        (last !== null && (now > at || timers.some((t) => t.fresh && t.due <= now)));
      const t = options[choose(options.length + (mayEnd && endShows ? 1 : 0))];
      if (!t) break;
      last = t;
      timers = timers.filter((u) => u !== t);
      await settle(() => {
        const began = now;
        t.fn();
        if (t.repeats && !t.cleared) arm(t, began);
        t.spent = !t.cleared && !timers.includes(t);
        draining = t;
      });
      draining = null;
    }
    lagging = earliest(timers) <= now && (lagging || now > at);
    if (!lagging) dropped = dropped.filter((d) => d.due >= at);
  }

  await settle(() => interpret(program, (entry) => log.push(entry), host));
  if (alive()) {
    await timerPass();
    // libuv makes one full turn even if that first pass left nothing to wait for.
    let more = alive() || (timers.length > 0 && choose(2) === 1);
    for (; more && log.length < 200 && !quirks.size; more = alive()) {
      if (alive() && !immediates.length) now = Math.max(now, earliest(timers));
      for (const i of immediates.splice(0)) if (!i.cleared) await settle(i.fn);
      await timerPass();
    }
  }
  return { log, quirks, end: now };
}

async function* schedules(program) {
  for (let path = []; ;) {
    let depth = 0;
    yield await replay(program, (n) => (n < 2 ? 0 : (path[depth++] ??= { taken: 0, n }).taken));
    while (path.length && ++path.at(-1).taken === path.at(-1).n) path.pop();
    if (!path.length) return;
  }
}

// objection says why a program cannot be in the corpus, or returns null.
async function objection(program, minLog = 0) {
  let want;
  let count = 0;
  for await (const { log, quirks, end } of schedules(program)) {
    if (quirks.size) return [...quirks][0];
    if (log.length < minLog || log.length > 70 || end > 1500 || ++count > 256) return 'size';
    if ((want ??= log.join('\n')) !== log.join('\n')) return 'race';
  }
  return null;
}

// Named cases.

const callback = (op, extra, text, body) => ({ op, ...extra, log: text, ...(body.length && { body }) });
const log = (text) => ({ op: 'log', log: text });
const busy = (ms) => ({ op: 'busy', ms });
const tick = (text, ...body) => callback('tick', {}, text, body);
const micro = (text, ...body) => callback('microtask', {}, text, body);
const immediate = (text, ...body) => callback('immediate', {}, text, body);
const timeout = (ms, text, ...body) => callback('timeout', { ms }, text, body);
const interval = (ms, n, text, ...body) => callback('interval', { ms, n }, text, body);
const as = (id, o) => ({ ...o, id });
const [clear, unref, ref] = ['clear', 'unref', 'ref'].map((op) => (on) => ({ op, on }));
const refresh = (on, n = 1) => ({ op: 'refresh', on, n });
const [resolved, rejected] = ['resolved', 'rejected'].map((op) => (id, value) => ({ op, id, value }));
const pending = (id) => ({ op: 'pending', id });
const [resolve, reject] = ['resolve', 'reject'].map((op) => (on, value) => ({ op, on, value }));
const [then, caught] = ['then', 'catch'].map((op) => (on, text, outcome = { value: 'done' }) => ({ op, on, log: text, ...outcome }));
const task = (id, outcome, ...body) => ({ op: 'async', id, log: `${id} starts`, body, ...outcome });
const wait = (on, text, more) => ({ op: 'await', on, log: text, ...more });
const hops = (n, i = 1) => micro(`hop ${i}`, ...(i < n ? [hops(n, i + 1)] : []));

const NAMED = {
  'named-core': {
    'tick-before-microtask': [micro('microtask'), tick('tick'), log('main')],
    'nested-tick-before-microtask': [micro('microtask'), tick('tick 1', tick('tick 3')), tick('tick 2')],
    'tick-from-microtask-waits-for-all-microtasks': [
      immediate('immediate'), micro('microtask 1', tick('tick'), micro('microtask 3')), micro('microtask 2')],
    'microtask-from-tick-waits-for-all-ticks': [tick('tick 1', micro('microtask')), tick('tick 2')],
    'drain-between-timers': [timeout(50, 'timer 1', micro('microtask'), tick('tick')), timeout(50, 'timer 2')],
    'drain-between-immediates': [immediate('immediate 1', micro('microtask'), tick('tick')), immediate('immediate 2')],
    'immediate-from-immediate-goes-last': [immediate('first', immediate('nested')), immediate('second')],
    'immediate-before-zero-timer-from-timer': [timeout(50, 'outer', timeout(0, 'timer'), immediate('immediate'))],
    'immediate-before-later-timer-from-immediate': [immediate('outer', timeout(50, 'timer'), immediate('immediate'))],
    'timers-by-deadline-then-creation': [
      timeout(100, 'late 1'), timeout(50, 'early 1'), timeout(100, 'late 2'), timeout(50, 'early 2'), timeout(50, 'early 3')],
    'clear-due-timer-from-earlier-timer': [timeout(50, 'first', clear('b')), as('b', timeout(50, 'never')), timeout(50, 'third')],
    'clear-due-timer-from-tick': [timeout(50, 'first', tick('tick', clear('b'))), as('b', timeout(50, 'never')), timeout(50, 'third')],
    'clear-immediate-of-same-batch': [immediate('first', clear('b')), as('b', immediate('never')), immediate('third')],
    'clear-after-firing-is-harmless': [as('a', timeout(50, 'first')), timeout(100, 'second', clear('a'), clear('a')), timeout(150, 'third')],
    'interval-clears-itself': [as('a', interval(50, 3, 'once', clear('a'))), timeout(200, 'end')],
    'interval-rearms-after-callback-before-ticks': [
      interval(50, 2, 'interval', timeout(50, 'set in callback'), tick('tick', timeout(50, 'set in tick')))],
    'refresh-moves-deadline': [as('a', timeout(150, 'refreshed')), timeout(100, 'refresh', refresh('a')), timeout(200, 'other')],
    'refresh-goes-behind-equal-deadlines': [as('a', timeout(50, 'refreshed')), timeout(50, 'other'), refresh('a')],
    'refresh-self': [as('a', timeout(50, 'again', refresh('a', 2)))],
    'refresh-revives-fired-timer': [as('a', timeout(50, 'timer')), timeout(100, 'refresh', refresh('a'))],
    'refresh-ignores-cleared-timer': [as('a', timeout(50, 'never')), clear('a'), refresh('a'), timeout(100, 'end')],
    'unref-alone-lets-loop-exit': [as('a', timeout(50, 'never')), unref('a'), log('main')],
    'unref-fires-while-loop-is-held': [as('a', interval(100, 9, 'unref interval')), unref('a'), timeout(250, 'holder')],
    'refresh-keeps-unref': [as('a', timeout(100, 'never')), unref('a'), timeout(50, 'refresh', refresh('a'))],
    'ref-undoes-unref': [as('a', timeout(100, 'fires')), unref('a'), unref('a'), timeout(50, 'ref', ref('a'))],
    'nested-timers-user-exists': [log('before'), timeout(100, undefined, timeout(50, 'user exists')), log('after')],
    'busy-immediate-from-immediate-waits-a-turn': [
      immediate('first', immediate('nested'), timeout(0, 'timer'), busy(50)), immediate('second')],
    'busy-due-timer-before-first-immediate': [immediate('immediate'), timeout(0, 'timer'), busy(50)],
    'busy-all-due-timers-before-immediate': [timeout(50, 'timer 1', immediate('immediate')), timeout(50, 'timer 2'), busy(100)],
    'busy-timer-falling-due-mid-pass-waits-a-turn': [timeout(50, 'slow', immediate('immediate'), busy(150)), timeout(100, 'overdue')],
    'busy-deadline-counts-from-the-call': [timeout(150, 'set first'), busy(100), timeout(100, 'set after 100 ms')],
    'busy-interval-counts-from-callback-start': [interval(200, 2, 'interval', busy(100)), timeout(450, 'at 450')],
    'busy-interval-does-not-catch-up': [interval(100, 3, 'interval'), timeout(450, 'at 450'), busy(300)],
  },
  'named-promises': {
    'then-shares-the-microtask-queue': [
      resolved('p', 'v'), micro('microtask 1'), then('p', 'then'), micro('microtask 2'), tick('tick')],
    'chains-interleave': [
      resolved('p', 'v'), as('a', then('p', 'a1')), then('a', 'a2'), as('b', then('p', 'b1')), then('b', 'b2')],
    'returning-a-promise-costs-two-more-hops': [
      resolved('p', 'v'), resolved('q', 'inner'), as('r', then('p', 'returns', { return: 'q' })), then('r', 'adopted'), hops(5)],
    'finally-costs-two-more-hops': [
      resolved('p', 'v'), { op: 'finally', on: 'p', id: 'f', log: 'finally' }, then('f', 'after'), hops(5)],
    'rejection-passes-then-in-one-hop': [
      rejected('p', 'boom'), as('q', then('p', 'never')), as('r', caught('q', 'catch')), then('r', 'recovered'), hops(4)],
    'first-settlement-wins': [
      pending('p'), then('p', 'then'), caught('p', 'never'),
      timeout(50, 'timer 1', resolve('p', 'first'), reject('p', 'second'), log('still in timer 1')), timeout(50, 'timer 2')],
    'combinators': [
      pending('slow'), resolved('fast', 'F'), rejected('bad', 'E'), timeout(50, 'timer', resolve('slow', 'S')),
      { op: 'all', id: 'a', of: ['slow', 'fast'] }, then('a', 'all'),
      { op: 'all', id: 'b', of: ['slow', 'bad'] }, caught('b', 'all failed'),
      { op: 'race', id: 'c', of: ['slow', 'fast'] }, then('c', 'race'),
      { op: 'any', id: 'd', of: ['bad', 'slow'] }, then('d', 'any'),
      { op: 'any', id: 'e', of: ['bad', 'bad'] }, caught('e', 'any failed'),
      { op: 'allSettled', id: 'f', of: ['slow', 'bad'] }, then('f', 'allSettled'), hops(4)],
    'empty-combinators': [
      ...['all', 'race', 'any', 'allSettled'].flatMap((op) => [{ op, id: op, of: [] }, (op === 'any' ? caught : then)(op, op)]), hops(3)],
  },
  'named-async': {
    'task-runs-at-once-up-to-its-first-await': [
      resolved('p', 'v'), task('a', { value: 'A' }, wait('p', 'resumed')), log('main'), tick('tick')],
    'each-await-is-one-hop': [
      resolved('p', 'v'), task('a', { value: 'A' }, wait('p', 'first'), wait('p', 'second')), then('a', 'returned'), hops(4)],
    'tasks-interleave': [
      resolved('p', 'v'), ...['a', 'b'].map((id) => task(id, { value: id }, wait('p', `${id}1`), wait('p', `${id}2`)))],
    'tick-waits-for-a-lone-task': [
      resolved('p', 'v'), task('a', { value: 'A' }, wait('p', 'first'), tick('tick'), wait('p', 'second'), wait('p', 'third'))],
    'await-and-then-keep-their-places': [
      pending('p'), then('p', 'before'), task('a', { value: 'A' }, wait('p', 'between')), then('p', 'after'),
      timeout(50, 'timer', resolve('p', 'v'))],
    'rejection-climbs-through-tasks': [
      rejected('p', 'boom'),
      task('a', { value: 'A' }, task('b', { value: 'B' }, wait('p', 'never')), wait('b', 'caught', { catch: true })), hops(3)],
    'return-await-costs-one-hop': [resolved('p', 'v'), task('a', { return: 'p' }), then('a', 'returned'), hops(3)],
  },
};

async function main([kind, first, count]) {
  ignoreProgramRejections();
  const print = (name, program) => console.log(JSON.stringify({ name, program }));
  if (Object.hasOwn(NAMED, kind)) {
    for (const [name, program] of Object.entries(NAMED[kind])) {
      const why = await objection(program);
      if (why) throw new Error(`${name}: ${why}`);
      print(name, program);
    }
  } else if (Object.hasOwn(MIXES, kind) && /^\d+$/.test(first) && /^\d+$/.test(count)) {
    for (let seed = Number(first), left = Number(count); left > 0; seed++) {
      const program = candidate(kind, seed);
      if (kind === 'busy' && !JSON.stringify(program).includes('"busy"')) continue;
      if (kind === 'async' && !JSON.stringify(program).includes('"await"')) continue;
      if (await objection(program, kind === 'busy' ? 8 : 12)) continue;
      print(`${kind}-${seed}`, program);
      left--;
    }
  } else {
    console.error('usage: generate.js core|busy|promises|async FIRST_SEED COUNT | named-core | named-promises | named-async');
    process.exitCode = 2;
  }
}

module.exports = { candidate, schedules, objection };
if (require.main === module) main(process.argv.slice(2));
