// Package h2 is the HTTP/2 wire (RFC 9113), in the roles of server and client. It turns a connection into the streams
// of package stream, on the loop, with no goroutine.
//
// A conn and its h2streams do what both roles share: receive.go and control.go read frames, inflow.go holds a peer's body back,
// send.go writes, turns.go shares the output fairly, and package strain stops a peer that only makes work.
// server.go and link.go each add a role.
//
// The connection is always read, even when its output is full, since one stream's stall must not hold up another.
// Back-pressure is each stream's window.
package h2
