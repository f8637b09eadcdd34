package main

// queues holds, for each name, the clients that are in line for it, in the order in which they came.
// No queue is empty.
type queues struct{ table[*queue] }

type queue struct {
	name        string
	first, last *place
}

// A place is where one client stands in one queue.
type place struct {
	client     *client
	queue      *queue
	prev, next *place
}

// first returns the head of the queue for name, or nil.
func (qs *queues) first(name []byte) *place {
	if q := qs.get(name); q != nil {
		return q.first
	}
	return nil
}

// open returns the queue for name. If that is new, somebody must join it.
func (qs *queues) open(name []byte) *queue {
	q := qs.get(name)
	if q == nil {
		q = &queue{name: string(name)}
		qs.put(q.name, q)
	}
	return q
}

// join puts c last in q, at p.
func (q *queue) join(p *place, c *client) {
	*p = place{client: c, queue: q, prev: q.last}
	if q.last == nil {
		q.first = p
	} else {
		q.last.next = p
	}
	q.last = p
	c.conn.Charge(q.placeSize())
}

func (qs *queues) leave(p *place) {
	q := p.queue
	if p.prev == nil {
		q.first = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		q.last = p.prev
	} else {
		p.next.prev = p.prev
	}
	if q.first == nil {
		qs.remove(q.name)
	}
	p.client.conn.Charge(-q.placeSize())
}

func (q *queue) placeSize() int { return len(q.name) + queueOverhead }
