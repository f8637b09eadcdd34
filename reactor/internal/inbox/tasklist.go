package inbox

import "sync"

// A taskList is a queue in linked blocks. Unlike a ring it copies nothing as it grows or when
// two are joined, and it gives memory back as it shrinks, which suits a burst of millions.
type taskList struct {
	head, tail *taskBlock
	len        int
}

type taskBlock struct {
	tasks      [254]Task // with the fields below, just under 4 KiB
	first, end int
	next       *taskBlock
}

var taskBlocks = sync.Pool{New: func() any { return new(taskBlock) }}

func (q *taskList) push(t Task) {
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

func (q *taskList) pop() Task {
	b := q.head
	t := b.tasks[b.first]
	b.tasks[b.first] = Task{}
	q.len--
	b.first++
	if b.first == b.end {
		q.head = b.next
		if q.head == nil {
			q.tail = nil
		}
		b.first, b.end, b.next = 0, 0, nil
		taskBlocks.Put(b)
	}
	return t
}
