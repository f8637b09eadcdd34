package socket

import "golang.org/x/sys/unix"

var keepAliveTimes = []int{unix.TCP_KEEPALIVE, unix.TCP_KEEPINTVL}

func (system) sendQueue(fd int) (int, bool) {
	n, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
	return n, err == nil
}

func (system) tcpClosed(fd int) bool {
	const closed = 0 // TCPS_CLOSED
	info, err := unix.GetsockoptTCPConnectionInfo(fd, unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	return err == nil && info.State == closed
}
