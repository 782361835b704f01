// expect: none
// Goroutines wait on a channel, a condition and a WaitGroup for jobs that seldom come. Two compute apart.
package main

import "sync"

func chore(steps int) {
	state := uint64(steps | 1)
	for i := 0; i < steps; i++ {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	if state == 0 {
		panic("never")
	}
}

func main() {
	var all sync.WaitGroup
	start := func(work func()) {
		all.Add(1)
		go func() { defer all.Done(); work() }()
	}
	jobs := make(chan int, 100)
	hasEnded, ended := sync.NewCond(&sync.Mutex{}), false
	for i := 0; i < 8; i++ {
		start(func() {
			for steps := range jobs {
				chore(steps)
			}
		})
		start(func() {
			hasEnded.L.Lock()
			for !ended {
				hasEnded.Wait()
			}
			hasEnded.L.Unlock()
		})
	}
	start(func() { chore(500_000_000) })
	for i := 0; i < 100; i++ {
		chore(5_000_000)
		jobs <- 20_000
	}
	close(jobs)
	hasEnded.L.Lock()
	ended = true
	hasEnded.L.Unlock()
	hasEnded.Broadcast()
	all.Wait()
}
