// Package eventlog is how events are stored and found again. The events of one
// step are one row, a Batch, keyed by the step's log position. A Cursor is such a
// position and a count of that batch's events, so it means the same in every log
// and on every node. Only what varies is stored: the CloudEvent around it is
// made when it is read.
//
// It is internal to Wardrik and may change in any release.
package eventlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	batchVersion = 1
	typePrefix   = "wardrik."
)

// Batch is the events of one step.
type Batch struct {
	At time.Time
	// First is the first record's sequence, or 0 in a log that has none.
	First   uint64
	Records []Record
}

// Record is one stored event.
type Record struct {
	Type    protocol.EventType
	Subject string // empty for the agent itself
	Run     string // empty outside a run
	Data    []byte // JSON
}

// Encode returns the batch's row: a version, two varints, then four fields for
// each record, each a uvarint length and that many bytes.
func (b Batch) Encode() []byte {
	size := 1 + 2*binary.MaxVarintLen64
	for _, r := range b.Records {
		size += len(r.Type) + len(r.Subject) + len(r.Run) + len(r.Data)
	}
	row := append(make([]byte, 0, size), batchVersion)
	row = binary.AppendUvarint(row, uint64(b.At.UnixMilli()))
	row = binary.AppendUvarint(row, b.First)
	for _, r := range b.Records {
		row = appendField(row, strings.TrimPrefix(string(r.Type), typePrefix))
		row = appendField(appendField(appendField(row, r.Subject), r.Run), r.Data)
	}
	return row
}

func appendField[T string | []byte](row []byte, field T) []byte {
	return append(binary.AppendUvarint(row, uint64(len(field))), field...)
}

// DecodeBatch reads what Encode wrote. The records' data points into row.
func DecodeBatch(row []byte) (Batch, error) {
	d := decoder{rest: row}
	if version := d.number(); version != batchVersion {
		return Batch{}, fmt.Errorf("events have format version %d, which this build does not know", version)
	}
	batch := Batch{At: time.UnixMilli(int64(d.number())).UTC(), First: d.number()}
	for len(d.rest) > 0 {
		batch.Records = append(batch.Records, Record{
			Type: protocol.EventType(typePrefix + string(d.field())), Subject: string(d.field()),
			Run: string(d.field()), Data: d.field(),
		})
	}
	if d.short {
		return Batch{}, errors.New("a batch of events is cut short")
	}
	return batch, nil
}

// decoder reads zeros once its input has run short.
type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		*d = decoder{short: true}
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) field() []byte { return d.take(d.number()) }

func (d *decoder) take(size uint64) []byte {
	if size > uint64(len(d.rest)) {
		*d = decoder{short: true}
		return nil
	}
	taken := d.rest[:size:size]
	d.rest = d.rest[size:]
	return taken
}
