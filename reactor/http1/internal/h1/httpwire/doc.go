// Package httpwire is the grammar of HTTP/1.1 (RFC 9110 and RFC 9112), for servers
// and clients alike. It knows no connection and no status: it reads bytes that may
// have arrived only in part, and says what they mean or what is wrong with them.
package httpwire
