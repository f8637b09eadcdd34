package daemon

import "github.com/evloop/evloop/reactor/internal/socket"

const (
	// What is open before the first client: the standard streams, the runtime's poller and a log,
	// and for each loop its own poller and listener.
	processDescriptors = 8
	loopDescriptors    = 5
	// largestReserve bounds the eighth of the limit that is kept for name look-ups, reloads and the like.
	largestReserve = 512
)

// MaxClients returns how many clients each loop can have at once without the process running out of file
// descriptors. each is how many descriptors one client needs: 1 for its own socket, or 2 in a proxy or a
// file server. A reserve is left for everything else. The result is at least 1.
func MaxClients(each, loops int) int {
	return clientsWithin(socket.DescriptorLimit(), max(each, 1), max(loops, 1))
}

func clientsWithin(limit, each, loops int) int {
	spare := limit - processDescriptors - loops*loopDescriptors - min(limit/8, largestReserve)
	return max(spare/each/loops, 1)
}
