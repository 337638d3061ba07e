package admit

import (
	"math"
	"runtime/debug"
	"syscall"
	"time"
)

// Limits are the sizes of what a Control shares out.
type Limits struct {
	// Memory is the process's cap in bytes, or math.MaxInt64.
	Memory int64
	// Connections is for the API's listener. It is above Requests, which leaves room to cancel and to be refused.
	Connections, Requests, BodyBytes, Awake int64
	// The most places that each Gate may have.
	Messages, Operations int
	// Patience is how long work waits at a Gate.
	Patience time.Duration
}

// memoryEach is the part of a memory cap that allows one connection and one awake conversation.
const memoryEach = 96 << 10

// ForProcess returns the limits that suit this process's GOMEMLIMIT and its limit of open files.
func ForProcess() Limits {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // it fails only for a resource that does not exist
	return limitsFor(debug.SetMemoryLimit(-1), int64(min(files.Cur, math.MaxInt32)))
}

func limitsFor(memory, files int64) Limits {
	// A quarter of the files stay for the store, the other nodes and the models.
	connections := max(min(memory/memoryEach, files*3/4, 100_000), 64)
	return Limits{
		Memory: memory, Connections: connections, Requests: connections * 7 / 8,
		BodyBytes: min(max(memory/16, 16<<20), 256<<20), Awake: max(min(memory/memoryEach, 250_000), 64),
		// Enough to fill the log's batches. More would only queue ahead of outcomes and cancels.
		Messages: 256, Operations: 256,
		Patience: time.Second,
	}
}
