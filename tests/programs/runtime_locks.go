// Goroutines at a lock, or waiting for work. Usage: runtime_locks KIND MILLISECONDS
// Prints the ns that a clock around the lock calls measured, and those in Go's mutex profile.
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const workers = 8

type Inventory struct {
	items int
	guard sync.Mutex
	table sync.RWMutex
}

var waited int64

func note(since time.Time) {
	atomic.AddInt64(&waited, int64(time.Since(since)))
}

//go:noinline
func nap() {
	time.Sleep(time.Millisecond)
}

//go:noinline
func crunch(rounds int) int {
	x := 1
	for i := 0; i < rounds; i++ {
		x = x*31 + i
	}
	return x
}

//go:noinline
func (v *Inventory) Reserve(busy bool) {
	since := time.Now()
	v.guard.Lock()
	note(since)
	if busy {
		v.items += crunch(300000)
	} else {
		nap()
	}
	v.guard.Unlock()
	crunch(30000)
}

//go:noinline
func (v *Inventory) Look() int {
	since := time.Now()
	v.table.RLock()
	defer v.table.RUnlock()
	note(since)
	return crunch(1000)
}

//go:noinline
func (v *Inventory) Reload() {
	v.table.Lock()
	defer v.table.Unlock()
	nap()
}

// A pool that waits for work in each way that Go has.
func idle(end time.Time) {
	var guard sync.Mutex
	var done sync.WaitGroup
	ready, jobs, over := sync.NewCond(&guard), make(chan int), false
	for i := 0; i < workers; i++ {
		done.Add(2)
		go func() {
			defer done.Done()
			for job := range jobs {
				crunch(job)
			}
		}()
		go func() {
			defer done.Done()
			guard.Lock()
			for !over {
				ready.Wait()
			}
			guard.Unlock()
		}()
	}
	for time.Now().Before(end) {
		jobs <- 100000
		ready.Broadcast()
		nap()
	}
	guard.Lock()
	over = true
	guard.Unlock()
	ready.Broadcast()
	close(jobs)
	done.Wait()
}

// The text form has "cycles/second=N", and then a line "CYCLES COUNT @ ..." for each stack.
func profiled() int64 {
	var text bytes.Buffer
	pprof.Lookup("mutex").WriteTo(&text, 1)
	var rate, cycles float64
	for _, line := range strings.Split(text.String(), "\n") {
		var some float64
		fmt.Sscanf(line, "cycles/second=%g", &rate)
		fmt.Sscanf(line, "%g", &some)
		cycles += some
	}
	return int64(cycles / rate * 1e9)
}

func main() {
	kind := os.Args[1]
	milliseconds, _ := strconv.Atoi(os.Args[2])
	end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	runtime.SetMutexProfileFraction(1)
	inventory := &Inventory{}
	var done sync.WaitGroup
	for i := 0; i < workers; i++ {
		done.Add(1)
		go func(first bool) {
			defer done.Done()
			if kind == "idle" && first {
				idle(end)
			}
			for kind != "idle" && time.Now().Before(end) {
				if kind != "read-write" {
					inventory.Reserve(kind == "busy")
				} else if first {
					inventory.Reload()
				} else {
					inventory.Look()
				}
			}
		}(i == 0)
	}
	done.Wait()
	fmt.Println(waited, profiled())
}
