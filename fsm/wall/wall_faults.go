//go:build faults

package wall

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// offset is the first eight bytes of the file FAULTS_CLOCK, in nanoseconds. It is
// shared memory, so the suite can change it while the process is paused.
var offset = func() *atomic.Int64 {
	fd, err := syscall.Open(os.Getenv("FAULTS_CLOCK"), syscall.O_RDONLY, 0)
	if err != nil {
		return new(atomic.Int64)
	}
	defer syscall.Close(fd)
	shared, err := syscall.Mmap(fd, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&shared[0]))
}()

// readings is how a [time.Time] from [time.Now] begins.
type readings struct{ wall, monotonic int64 }

// Now is [time.Now] on a machine whose clock is wrong. As there, the monotonic reading is unaffected.
func Now() time.Time {
	actual := time.Now()
	shown := actual.Add(time.Duration(offset.Load()))
	(*readings)(unsafe.Pointer(&shown)).monotonic = (*readings)(unsafe.Pointer(&actual)).monotonic
	return shown
}
