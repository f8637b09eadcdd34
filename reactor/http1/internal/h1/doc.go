// Package h1 is the HTTP/1 wire: it turns the bytes of a connection into the streams of package stream, and back.
// The files named server have the server's role, and those named client the client's. Package httpwire has the grammar.
package h1
