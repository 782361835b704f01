// expect: true-sharing nextTicket

// Goroutines draw numbers from one counter. The twin's draw a block at a time.
package main

import (
	"fmt"
	"sync/atomic"
)

var nextTicket uint64

func work(jobs int, result chan<- uint64) {
	block := uint64(1)
	if fixed {
		block = 1 << 16
	}
	var ticket, end, digest uint64
	for i := 0; i < jobs; i++ {
		if ticket == end {
			end = atomic.AddUint64(&nextTicket, block)
			ticket = end - block
		}
		digest = (digest ^ ticket) * 1099511628211
		ticket++
	}
	result <- digest
}

func main() {
	const workers = 3
	result := make(chan uint64)
	for i := 0; i < workers; i++ {
		go work(scaled(20000000), result)
	}
	var digest uint64
	for i := 0; i < workers; i++ {
		digest ^= <-result
	}
	fmt.Println(digest != 0)
}
