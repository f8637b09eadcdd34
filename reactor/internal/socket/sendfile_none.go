//go:build !(linux || darwin || dragonfly || freebsd)

package socket

import "github.com/evloop/evloop/reactor/internal/seam"

// BulkDriver returns nil, as this system has no sendfile.
func (*Driver) BulkDriver() seam.Bulk { return nil }
