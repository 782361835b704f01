// expect: false-sharing received sent

// Two goroutines count in different fields of one struct.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
)

type traffic struct {
	received uint64
	_        [apart]byte
	sent     uint64
}

//go:noinline
func (t *traffic) receive() {
	atomic.AddUint64(&t.received, 1)
}

//go:noinline
func (t *traffic) send() {
	atomic.AddUint64(&t.sent, 1)
}

func repeat(step func(), rounds int, done *sync.WaitGroup) {
	defer done.Done()
	for i := 0; i < rounds; i++ {
		step()
	}
}

func main() {
	link := new(traffic)
	var done sync.WaitGroup
	done.Add(2)
	go repeat(link.receive, scaled(30000000), &done)
	go repeat(link.send, scaled(30000000), &done)
	done.Wait()
	fmt.Println(link.received, link.sent)
}
