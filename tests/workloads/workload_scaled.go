package main

import (
	"os"
	"strconv"
)

// The first argument, if any, scales the amount of work.
func scaled(rounds int) int {
	if len(os.Args) < 2 {
		return rounds
	}
	scale, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	return int(scale * float64(rounds))
}
