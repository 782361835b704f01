package main

// Built beside a Go workload. workload_fixed.go takes its place for the twin.
const (
	fixed = false
	apart = 0
)
