package exchange

// EndWithHead completes a draft that has no body, and states no length for it. In HTTP/2 that is one HEADERS frame.
func (x *Exchange) EndWithHead() {
	x.commit()
	x.End()
}
