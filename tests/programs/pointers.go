// See pointers.c.
package main

import "sync/atomic"

type slot struct {
	hits   atomic.Int64
	misses uint64
}

type board struct {
	slots [4]slot
	more  []slot
}

var theBoard board

//go:noinline
func (b *board) count(i int) {
	mine := &b.slots[i]
	mine.hits.Add(1)   // want: main.board, slots[].hits, b
	b.more[i].misses++ // want: main.board, more, b; main.slot[], misses, b.more
}

func main() {
	theBoard.count(len(theBoard.more))
}
