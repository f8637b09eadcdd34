// Package daemon does the chores of a server that runs for months. It bounds the process's memory and returns
// it to the system after a burst, survives SIGHUP and a closed log, reloads a certificate, and works out
// how many clients the limit on file descriptors allows.
//
// All of these concern the whole process, so they belong in package main. Any goroutine may call them.
package daemon
