package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// A command's format. A field is a uvarint length and that many bytes; fixed numbers are big-endian.
//
//	command  version(1) id(16) uvarint(count) check... field(write...)
//	check    field(key) revision(8)
//	write    op(1) field(key) field(argument)
const (
	// CommandVersion is the newest command format that this build applies.
	CommandVersion = 1

	// MaxCommandSize bounds an encoded command.
	MaxCommandSize = 16 << 20
	// MaxCommandsPerEntry is the number of slots that a position has for one entry.
	MaxCommandsPerEntry = lastSlot + 1
)

// op is a kind of write. The numbers are stored.
type op byte

const (
	opPut          op = 1
	opDelete       op = 2
	opDeletePrefix op = 3
	opDeleteRange  op = 4
	opAppend       op = 5
	opAdd          op = 6
	opBeginEra     op = 7
)

var (
	// ErrUnknownVersion marks data in a format that this build does not know.
	ErrUnknownVersion = errors.New("unknown format version")
	// ErrTooLarge marks a command over [MaxCommandSize].
	ErrTooLarge = errors.New("command is too large")

	errFraming = errors.New("lengths do not match the data")
	errBadKey  = errors.New("a key is empty or starts with a zero byte")
)

func unknownVersion(what string, got, newest int) error {
	return fmt.Errorf(
		"%w: %s has version %d and this release reads up to %d; run the release that wrote it, or a newer one",
		ErrUnknownVersion, what, got, newest)
}

// Validate reports why an encoded command may not enter the log. A leader must call it on every command, its own
// included: one that cannot be decoded stops every replica.
func Validate(encoded []byte) error {
	if len(encoded) > MaxCommandSize {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(encoded), MaxCommandSize)
	}
	c, err := decodeCommand(encoded)
	if err == nil && c.hasWrites() && c.id == (ID{}) {
		return errors.New("command has writes and no ID")
	}
	return err
}

// command is a checked view of encoded bytes, which it shares.
type command struct {
	encoded []byte
	id      ID
	checks  []byte
	writes  []byte
}

type write struct {
	op       op
	key, arg []byte
}

func decodeCommand(data []byte) (command, error) {
	d := decoder{rest: data}
	if v := d.byte(); !d.broken && v != CommandVersion {
		return command{}, unknownVersion("the command", int(v), CommandVersion)
	}
	c := command{encoded: data}
	copy(c.id[:], d.take(uint64(len(c.id))))
	count := d.uvarint()
	checks := d.rest
	for ; count > 0 && !d.broken; count-- {
		if key, _ := d.check(); !d.broken && !isCallerKey(key) {
			return command{}, fmt.Errorf("malformed command: %w", errBadKey)
		}
	}
	c.checks = checks[:len(checks)-len(d.rest)]
	c.writes = d.field()
	if !d.finished() {
		return command{}, fmt.Errorf("malformed command: %w", errFraming)
	}
	if err := validateWrites(c.writes); err != nil {
		return command{}, fmt.Errorf("malformed command: %w", err)
	}
	return c, nil
}

func validateWrites(writes []byte) error {
	for d := (decoder{rest: writes}); len(d.rest) > 0; {
		first := len(d.rest) == len(writes)
		switch w := d.write(); {
		case d.broken, w.op == opAdd && len(w.arg)%counterSize != 0:
			return errFraming
		case w.op == opBeginEra:
			if _, _, ok := decodeEra(w); !ok || !first {
				return errors.New("a new era is ill described, or is not the first write")
			}
		case w.op < opPut || w.op > opAdd:
			return fmt.Errorf("unknown kind of write %d", w.op)
		case !isCallerKey(w.key):
			return errBadKey
		}
	}
	return nil
}

func (c *command) hasWrites() bool { return len(c.writes) > 0 }

func (c *command) eachCheck() iter.Seq2[[]byte, Position] {
	return func(yield func([]byte, Position) bool) {
		for d := (decoder{rest: c.checks}); len(d.rest) > 0 && yield(d.check()); {
		}
	}
}

func (c *command) eachWrite() iter.Seq[write] {
	return func(yield func(write) bool) {
		for d := (decoder{rest: c.writes}); len(d.rest) > 0 && yield(d.write()); {
		}
	}
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// decoder reads without copying. Once it runs out of data it is broken, and returns zeros.
type decoder struct {
	rest   []byte
	broken bool
}

func (d *decoder) finished() bool { return !d.broken && len(d.rest) == 0 }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		*d = decoder{broken: true}
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); !d.broken {
		return b[0]
	}
	return 0
}

func (d *decoder) uint64() uint64 {
	if b := d.take(8); !d.broken {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		*d = decoder{broken: true}
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) field() []byte { return d.take(d.uvarint()) }

func (d *decoder) check() ([]byte, Position) { return d.field(), Position(d.uint64()) }

func (d *decoder) write() write { return write{op(d.byte()), d.field(), d.field()} }
