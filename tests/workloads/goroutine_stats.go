// expect: false-sharing requests bytes

// Each goroutine keeps statistics of its own, and yields now and then, so that it moves between threads.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

type stats struct {
	_        [apart]byte
	requests uint64
	bytes    uint64
}

//go:noinline
func (s *stats) record(size uint64) {
	s.requests++
	s.bytes += size
}

func serve(s *stats, requests int, done *sync.WaitGroup) {
	defer done.Done()
	state := uint64(1)
	for i := 0; i < requests; i++ {
		state = state*6364136223846793005 + 1
		s.record(state >> 54)
		if i%100000 == 0 {
			runtime.Gosched()
		}
	}
}

func main() {
	all := make([]stats, 4)
	var done sync.WaitGroup
	for i := range all {
		done.Add(1)
		go serve(&all[i], scaled(40000000), &done)
	}
	done.Wait()
	fmt.Println(all[0].bytes)
}
