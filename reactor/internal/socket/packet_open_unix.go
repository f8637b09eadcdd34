//go:build unix

package socket

import (
	"net"
	"net/netip"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// listenPacket has package net make the socket, and keeps a duplicate.
func (d *Driver) listenPacket(network string, local *net.UDPAddr) (seam.PacketSocket, error) {
	socket, err := net.ListenUDP(network, local)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return d.AdoptPacket(socket)
}

// DialPacket implements seam.Packets.
func (d *Driver) DialPacket(peer netip.AddrPort) (seam.PacketSocket, error) {
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(peer))
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return d.AdoptPacket(socket)
}
