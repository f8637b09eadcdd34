package socket

// keepAliveTimes is empty, as OpenBSD sets them for the whole system.
var keepAliveTimes []int

func (system) sendQueue(int) (int, bool) { return 0, false }
func (system) tcpClosed(int) bool        { return false }
