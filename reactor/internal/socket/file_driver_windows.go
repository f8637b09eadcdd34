package socket

import "github.com/evloop/evloop/reactor/internal/seam"

// WithFiles returns d as it is: Windows reports the readiness of sockets alone.
func WithFiles(d *Driver) seam.Driver { return d }
