// Goroutines that grow their stacks, allocate, fault, and are preempted by signals.
package main

import (
	"fmt"
	"runtime"
)

type node struct{ left, right *node }

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func (n *node) size() (count int) {
	defer func() { recover() }()
	return 1 + n.left.size()
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			tree := grow(14)
			runtime.GC()
			results <- tree.left.size()
		}()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}
