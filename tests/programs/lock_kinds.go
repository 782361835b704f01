// Four goroutines take one mutex all the time.
package main

import "sync"

var (
	guard sync.Mutex
	total uint64
)

//go:noinline
func take(x uint64) {
	guard.Lock()
	for i := 0; i < 40; i++ {
		total = (total ^ x) * 0x9e3779b97f4a7c15
	}
	guard.Unlock()
}

func main() {
	var group sync.WaitGroup
	for id := 0; id < 4; id++ {
		group.Add(1)
		go func() {
			for i := uint64(0); i < 2000000; i++ {
				take(i)
			}
			group.Done()
		}()
	}
	group.Wait()
}
