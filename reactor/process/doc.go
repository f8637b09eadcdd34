// Package process runs child processes whose standard streams are connections of a [reactor.Loop].
// Package frame, [reactor.Pipe], tasks and back-pressure work on those streams as they do on sockets.
//
// Every child is waited for, so none is left as a zombie, and none outlives its loop.
//
// # Input that is cut short
//
// A pipe has no reset, so a child cannot tell a failed upload from a complete one. It therefore sees the end of
// its input only after Close or CloseWrite on [Process.Stdin], once everything has been written. If that
// connection ends in any other way while a process still has the pipe open, the child is killed first.
//
// The reader may be a grandchild, as in a shell pipeline. So a child whose input is a connection leads a new
// process group, and the whole group is killed. A descendant that moves to another group is not reached.
//
// A child in its own group does not get the terminal's Ctrl-C, and cannot prompt on the terminal. For an
// interactive child, set cmd.Stdin, or choose a group with cmd.SysProcAttr.
//
// # Shutdown
//
// A shutdown leaves a child alone while other connections finish, since it may be working for one of them.
// Then the child gets SIGTERM, and its input is closed if nothing was ever written to it. It is killed,
// with its group, when the grace runs out or the loop is closed.
//
// On Windows [Start] returns [errors.ErrUnsupported].
package process
