package socket

import (
	"errors"
	"net/netip"

	"github.com/evloop/evloop/reactor/internal/seam"
)

func (*packetSocket) prepare() {}

func (*packetSocket) Receive([]seam.Datagram) (int, error) { return 0, errors.ErrUnsupported }
func (*packetSocket) Send([]seam.Datagram) (int, error)    { return 0, errors.ErrUnsupported }
func (*packetSocket) TakeError() (netip.AddrPort, error)   { return netip.AddrPort{}, nil }
