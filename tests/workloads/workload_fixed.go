package main

// Built beside a Go workload, in place of workload_faulty.go, for its twin.
const (
	fixed = true
	apart = 128
)
