// Spends CPU time in each way in which Go leaves a goroutine's stack, each under a function of its
// own. Usage: switches MILLISECONDS PHASE...
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

func cpuMillis() int64 {
	var use syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &use)
	return (use.Utime.Nano() + use.Stime.Nano()) / 1e6
}

func mix(x uint64) uint64 {
	return (x*x + 3) * (x | 5) // the inlined line
}

//go:noinline
func spin[T ~uint64](x T, rounds int) T {
	for i := 0; i < rounds; i++ {
		x = T(mix(uint64(x))) // the inlining line
	}
	return x
}

func compute() { sink = spin(sink, 500000) }

//go:noinline
func descend(depth int, into []uintptr) int {
	if depth > 0 {
		return descend(depth-1, into) + 1
	}
	return runtime.Callers(0, into)
}

func traceBack() {
	var into [32]uintptr
	for i := 0; i < 500; i++ {
		descend(3, into[:])
	}
}

func readClock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + 1
}

func grow(done chan int) { done <- recurse(400) }

func growStacks() {
	done := make(chan int)
	for i := 0; i < 20; i++ {
		go grow(done)
		<-done
	}
}

func yield() {
	for i := 0; i < 5000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func load(from *uint64) uint64 {
	return *from // the faulting line
}

//go:noinline
func recoverFromFault() {
	defer func() {
		recover()
		sink = spin(sink, 10000000)
	}()
	load(nil)
}

func fault() { recoverFromFault() }

type node struct{ next *node }

var heap *node

func collect() {
	for i := 0; heap == nil || i > 0 && i < 100000; i++ {
		heap = &node{heap}
	}
	runtime.GC()
}

func open() {
	file, _ := os.Open("/dev/zero") // the opening line
	file.Close()
}

func sleep() { time.Sleep(50 * time.Millisecond) }

func spawn() {
	child, _ := os.StartProcess(os.Args[0], []string{"child", "0"}, &os.ProcAttr{})
	child.Wait()
}

var phases = map[string]func(){
	"compute": compute, "traceBack": traceBack, "readClock": readClock, "growStacks": growStacks,
	"yield": yield, "fault": fault, "collect": collect, "open": open,
	"sleep": sleep, "spawn": spawn,
}

func main() {
	millis, _ := strconv.ParseInt(os.Args[1], 10, 64)
	for _, name := range os.Args[2:] {
		for end := cpuMillis() + millis; ; {
			phases[name]()
			if cpuMillis() >= end {
				break
			}
		}
	}
}
