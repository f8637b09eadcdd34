// Package message has what an HTTP message is made of, whichever protocol carries it: its head, its fields,
// its target, and the rule for what may be a trailer.
package message
