package socket

import (
	"cmp"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// longestKeepAlive is the most that Linux accepts.
const longestKeepAlive = 32767 * time.Second

// An option names an integer socket option.
type option struct{ level, name int }

var (
	readBuffer  = option{syscall.SOL_SOCKET, syscall.SO_RCVBUF}
	writeBuffer = option{syscall.SOL_SOCKET, syscall.SO_SNDBUF}
	keepAlive   = option{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE}
	noDelay     = option{syscall.IPPROTO_TCP, syscall.TCP_NODELAY}
)

// A setting is an option and the value to give it.
type setting struct {
	option
	value int
}

func settingsOf(opts *seam.SocketOptions, tcp bool) (settings []setting) {
	settings = make([]setting, 0, 6)
	if opts.ReadBuffer > 0 {
		settings = append(settings, setting{readBuffer, opts.ReadBuffer})
	}
	if opts.WriteBuffer > 0 {
		settings = append(settings, setting{writeBuffer, opts.WriteBuffer})
	}
	if !tcp {
		return settings
	}
	// Both ways, because package net has switched these on for a socket that is adopted.
	settings = append(settings, setting{noDelay, flag(opts.NoDelay)}, setting{keepAlive, flag(opts.KeepAlive > 0)})
	if opts.KeepAlive > 0 {
		seconds := (min(opts.KeepAlive, longestKeepAlive) + time.Second - 1) / time.Second
		for _, name := range keepAliveTimes {
			settings = append(settings, setting{option{syscall.IPPROTO_TCP, name}, int(seconds)})
		}
	}
	return settings
}

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// prepare sets the options of a socket, and then lets the user's Control have the last word.
func (d *Driver) prepare(c syscall.RawConn, network, address string, opts *seam.SocketOptions) error {
	if opts.Applied {
		return nil
	}
	var optionErr error
	err := c.Control(func(fd uintptr) { optionErr = d.apply(int(fd), settingsOf(opts, network != "unix")) })
	err = cmp.Or(err, optionErr)
	if err != nil || opts.Control == nil {
		return err
	}
	return opts.Control(network, address, c)
}

// apply passes over an option that the socket lacks. Package net's listeners are Multipath TCP,
// which on older kernels has no keep-alive times; the clients then get them one by one.
func (d *Driver) apply(fd int, settings []setting) error {
	for _, s := range settings {
		err := d.kernel.setOption(fd, s.option, s.value)
		if err != nil && !errors.Is(err, syscall.EOPNOTSUPP) && !errors.Is(err, syscall.ENOPROTOOPT) {
			return os.NewSyscallError("setsockopt", err)
		}
	}
	return nil
}
