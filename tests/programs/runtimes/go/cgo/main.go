// Go calls C, which calls Go, which calls C again, and each level burns CPU time. Then a thread
// that C has started does the same. It is a program, or a library for host.c.
// Usage: cgo MILLISECONDS
package main

// #cgo CFLAGS: -O0
// void c_outer(int millis);
// void c_inner(int millis);
// void c_in_thread(int millis);
// long c_thread_millis(void);
import "C"

import (
	"os"
	"strconv"
)

var sink uint64

//go:noinline
func spin(millis C.int) {
	for end := C.c_thread_millis() + C.long(millis); C.c_thread_millis() < end; {
		for i := 0; i < 500000; i++ {
			sink = sink*sink + 3
		}
	}
}

// It makes the goroutine's stack move while C frames point into it.
//
//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + 1
}

//export goInner
func goInner(millis C.int) {
	spin(millis)
}

//export goMiddle
func goMiddle(millis C.int) {
	recurse(5000)
	C.c_inner(millis)
}

func main() {
	millis, _ := strconv.Atoi(os.Args[1])
	C.c_outer(C.int(millis))
	C.c_in_thread(C.int(millis))
}
