package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// What the database holds. Keys that start with a zero byte are the store's own.
//
//	\x00 p            progress
//	\x00 r ID         the digest and result of the command applied under ID; empty if all were refused
//	\x00 r ID digest  the result of one refused command
//	any other key     revision(8) value
const (
	storeVersion = 1

	progressKey    = "\x00p"
	resultPrefix   = "\x00r"
	firstCallerKey = "\x01"
)

func isCallerKey[T string | []byte](key T) bool { return len(key) > 0 && key[0] != 0 }

// progress is how far the state has come. It is written with every batch, and is the same on all replicas.
type progress struct {
	era       uint16
	applied   Position // the last slot of the last entry applied
	lastWrite Position
	logTime   int64 // the greatest stamp so far, in Unix milliseconds
	swept     int64 // no result is kept for an ID from before this time
}

func (p progress) appendTo(b []byte) []byte {
	b = append(b, storeVersion)
	for _, n := range [...]uint64{
		uint64(p.era), uint64(p.applied), uint64(p.lastWrite), uint64(p.logTime), uint64(p.swept),
	} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return b
}

func readProgress(r pebble.Reader) (progress, error) {
	p := progress{era: firstEra}
	err := lookUp(r, []byte(progressKey), func(value []byte) error {
		d := decoder{rest: value}
		if v := d.byte(); v != storeVersion {
			return unknownVersion("the stored state", int(v), storeVersion)
		}
		p = progress{
			uint16(d.uint64()), Position(d.uint64()), Position(d.uint64()), int64(d.uint64()), int64(d.uint64()),
		}
		if !d.finished() {
			return fmt.Errorf("malformed progress row: %w", errFraming)
		}
		return nil
	})
	return p, err
}

// lookUp lends the stored value at key to use, if there is one.
func lookUp(r pebble.Reader, key []byte, use func(stored []byte) error) error {
	stored, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	return use(stored)
}

// decodeRow returns a row that shares the memory of stored.
func decodeRow(stored []byte) (Row, error) {
	if len(stored) < positionSize {
		return Row{}, errors.New("malformed row: it has no revision")
	}
	return Row{Value: stored[positionSize:], Revision: readPosition(stored)}, nil
}
