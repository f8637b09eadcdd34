// Package reactortest runs the real [reactor.Loop] on virtual time, with its sockets in memory.
// A test of an hour's idle timeout takes a millisecond, and needs no port.
//
// The clock is that of [testing/synctest]: it moves only when every goroutine of the test is
// blocked. So a callback takes no time unless it sleeps, and after [testing/synctest.Wait] a running
// loop has dealt with all that the test has sent. A loop that never sleeps would stop the clock for
// good, so after 1,000 turns in a row without an event each further turn takes 100 µs.
//
// # The network
//
// Everything that is given the same t shares one network, and is closed when the test ends. Loops
// from [New] listen and dial as usual, over TCP or Unix sockets, with or without TLS. The test takes
// the other end with [Dial] or [Listen], and holds a plain [net.Conn]. Any IP address can be
// listened on; [SetHost] gives names to them, and [Blackhole] makes one unreachable.
//
// Connections behave as TCP does on Linux. Each end buffers 64 KiB of output and as much input, or
// what the loop's config says, and then the writer has to wait. The directions close separately.
// Closing with input unread resets the peer, and destroys the output that had not left.
// Descriptor numbers are reused at once. A listener's backlog has no limit.
//
// Package udp works too, and the test talks to it through [ListenPacket]. A UDP socket holds 8 MiB of
// datagrams, and drops those that come after. One that was dialed learns when its peer's port is closed.
//
// [Option] puts the loops of a group on the network. A loop or a group can adopt a listener from Listen,
// which keeps its backlog until the last of them has closed it, so a restart can be tested.
//
// There are no real descriptors: Watch, adopting any other socket, and the Control of a SyscallConn or of a
// UDP socket fail with [errors.ErrUnsupported], and a config's Control is not called.
//
// # Faults and replay
//
// Packets take no time, and the loop runs alongside the test's goroutines, until [Inject] is called.
// From then on a seed decides how packets are split and delayed, which writes fall short, what is reset, which
// datagrams are lost, doubled or overtaken, and when the loop's jobs, look-ups and handshakes run. Time passes
// as they do, so wait for a result or sleep, instead of calling Wait. A test that fails shows its seed.
//
// The same seed gives the same callbacks at the same times, also under the race detector, provided
// that the test has no race of its own:
//
//   - Its goroutines do not call Dial or Listen at the same instant as each other, nor use the loop's
//     Post, Stop or Shutdown, or cancel its context, at an instant when the loop has work.
//   - Its sleeps and timers are whole microseconds. The package uses the nanoseconds to order events.
//   - It sends the same number of bytes. ECDSA signatures vary in length, so for TLS use an Ed25519 key.
package reactortest
