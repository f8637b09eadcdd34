// Package simulation has only tests. Each seed builds a small world on reactortest: clients that
// send to an echo handler, directly or through reactor.Pipe, with or without TLS, among split reads,
// short writes, resets, pauses and shutdowns. Whatever happens, every byte must arrive in order or an
// error must say that it did not, OnClose must come once and last, and nothing may be left open.
// The same must hold when both ends call the methods of their connections in a random order.
//
// Other seeds build a service of lines, HTTP/1, HTTP/2 or WebSocket, whose handlers pause, yield and defer, and
// send it clients that leave, stall, hoard memory or flood it. Each kind of client checks one of the five rules in
// docs/architecture.md.
//
// To run more seeds, or one that has failed:
//
//	go test ./reactor/internal/simulation -run EverySeed -seeds 100000
//	go test ./reactor/internal/simulation -run EverySeed -first 4711 -seeds 1
//
// A seed's meaning depends on every random choice that is made, here and in reactortest.
package simulation
