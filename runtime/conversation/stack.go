package conversation

// growStack gives a new goroutine at once the stack that a model call needs. Left to itself the stack doubles three
// times on the way down, and each time all its frames are moved.
//
//go:noinline
func growStack(at int) byte {
	var frame [10 << 10]byte
	return frame[at]
}
