// Package daemon does the chores of a server that runs for months: it bounds the process's memory and
// gives it back after a burst, outlives the reader of its log, renews its certificate on SIGHUP, and
// says how many clients its descriptors allow.
//
// All of these concern the whole process, so they belong in package main. Any goroutine may call them.
package daemon
