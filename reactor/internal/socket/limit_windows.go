package socket

import "math"

// DescriptorLimit stands for no limit, since memory runs out before a process's handles do.
func DescriptorLimit() int { return math.MaxInt32 }
