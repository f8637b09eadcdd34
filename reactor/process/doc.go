// Package process runs child processes whose standard streams are connections of a [reactor.Loop],
// so that package frame, [reactor.Pipe], tasks and back-pressure work on them as on sockets.
//
// Every child is waited for, so none is left as a zombie, and none outlives its loop. In a shutdown a child
// is left alone while other connections finish, since it may be working for one. Then its standard input is
// closed and it gets SIGTERM. It is killed when the grace runs out, or when the loop is closed.
//
// On Windows [Start] returns [errors.ErrUnsupported].
package process
