package fsm

import (
	"encoding/binary"
	"math"
)

// Command is one atomic change: if every check holds, the writes are made in order. Its methods copy their
// arguments. A key may be any string that is not empty and does not start with a zero byte.
type Command struct {
	ID     ID
	Checks []Check
	writes []byte // already encoded
}

// Check holds if the row at Key has exactly this revision. Revision zero asks that the row be absent.
type Check struct {
	Key      string
	Revision Position
}

// Require adds a check.
func (c *Command) Require(key string, revision Position) {
	c.Checks = append(c.Checks, Check{key, revision})
}

// Put sets a row.
func (c *Command) Put(key string, value []byte) { c.write(opPut, key, value) }

// Delete removes a row, if there is one.
func (c *Command) Delete(key string) { c.write(opDelete, key, nil) }

// DeletePrefix removes every row whose key starts with prefix.
func (c *Command) DeletePrefix(prefix string) { c.write(opDeletePrefix, prefix, nil) }

// DeleteRange removes the rows in [from, to). If to is not after from, there are none.
func (c *Command) DeleteRange(from, to string) { c.write(opDeleteRange, from, []byte(to)) }

// Append sets the row at prefix followed by the command's own [Position.Key]. A command has one position, so its
// second Append to a prefix replaces its first.
func (c *Command) Append(prefix string, value []byte) { c.write(opAppend, prefix, value) }

// Add adds deltas, one by one, to a row of counters. Missing counters are zero, and sums stop at the ends of int64.
func (c *Command) Add(key string, deltas ...int64) { c.write(opAdd, key, encodeCounters(deltas)) }

// HasWrites reports whether the command is more than checks.
func (c *Command) HasWrites() bool { return len(c.writes) > 0 }

// WriteBytes is the size of its writes in the log.
func (c *Command) WriteBytes() int { return len(c.writes) }

// usualWritesSize is room for most commands, which would otherwise be copied at each doubling.
const usualWritesSize = 3 << 10

func (c *Command) write(op op, key string, arg []byte) {
	if c.writes == nil {
		c.writes = make([]byte, 0, usualWritesSize)
	}
	c.writes = appendField(appendField(append(c.writes, byte(op)), key), arg)
}

// Encode returns the command as it travels and is logged. To retry a command, send these same bytes again.
func (c *Command) Encode() []byte {
	size := 1 + len(c.ID) + 2*binary.MaxVarintLen32 + len(c.writes)
	for _, check := range c.Checks {
		size += binary.MaxVarintLen16 + len(check.Key) + positionSize
	}
	b := append(make([]byte, 0, size), CommandVersion)
	b = append(b, c.ID[:]...)
	b = binary.AppendUvarint(b, uint64(len(c.Checks)))
	for _, check := range c.Checks {
		b = check.Revision.appendTo(appendField(b, check.Key))
	}
	return appendField(b, c.writes)
}

const counterSize = 8

// Counters reads the first n counters of a row written by [Command.Add]. Those that it lacks are zero.
func Counters(value []byte, n int) []int64 {
	counters := make([]int64, n)
	for i := range counters {
		counters[i] = counter(value, i)
	}
	return counters
}

func counter(value []byte, i int) int64 {
	if len(value) < (i+1)*counterSize {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value[i*counterSize:]))
}

func encodeCounters(counters []int64) []byte {
	b := make([]byte, 0, len(counters)*counterSize)
	for _, n := range counters {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	return b
}

// appendSums appends to dst the sums of two rows of counters.
func appendSums(dst, row, deltas []byte) []byte {
	for i := range max(len(row), len(deltas)) / counterSize {
		dst = binary.BigEndian.AppendUint64(dst, uint64(saturatingAdd(counter(row, i), counter(deltas, i))))
	}
	return dst
}

// saturatingAdd keeps a total that overflows from turning into a credit.
func saturatingAdd(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}
