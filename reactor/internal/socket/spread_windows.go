package socket

import "errors"

// joinSpread fails, as Windows has no such option. Spreads says so.
func joinSpread(int, string, string, bool) error { return errors.ErrUnsupported }
