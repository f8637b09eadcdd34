package reactor

import "sync"

// A taskList is a queue in linked blocks. Unlike a fifo it copies nothing as it grows or when
// two are joined, and it gives memory back as it shrinks, which suits a burst of millions.
type taskList struct {
	head, tail *taskBlock
	len        int
}

type taskBlock struct {
	tasks      [254]task // with the fields below, just under 4 KiB
	first, end int
	next       *taskBlock
}

var taskBlocks = sync.Pool{New: func() any { return new(taskBlock) }}

func (q *taskList) push(t task) {
	if q.tail == nil || q.tail.end == len(q.tail.tasks) {
		b := taskBlocks.Get().(*taskBlock)
		q.takeAll(&taskList{head: b, tail: b})
	}
	q.tail.tasks[q.tail.end] = t
	q.tail.end++
	q.len++
}

// takeAll moves the tasks of from to the end of q.
func (q *taskList) takeAll(from *taskList) {
	switch {
	case from.head == nil:
	case q.head == nil:
		*q = *from
	default:
		q.tail.next, q.tail = from.head, from.tail
		q.len += from.len
	}
	*from = taskList{}
}

func (q *taskList) pop() task {
	b := q.head
	t := b.tasks[b.first]
	b.tasks[b.first] = task{}
	q.len--
	if b.first++; b.first == b.end {
		if q.head = b.next; q.head == nil {
			q.tail = nil
		}
		b.first, b.end, b.next = 0, 0, nil
		taskBlocks.Put(b)
	}
	return t
}
