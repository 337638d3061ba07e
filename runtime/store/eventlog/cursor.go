package eventlog

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

// Cursor is a place between events. The zero Cursor is before all of them.
type Cursor struct {
	Position fsm.Position
	// Ordinal is how many events of the batch at Position lie before it.
	Ordinal uint32
	Live    Live
}

// Live is how much of an unfinished answer a reader has had, in bytes.
type Live struct {
	Message   string `json:"message,omitempty"`
	Text      int    `json:"text,omitempty"`
	Reasoning int    `json:"reasoning,omitempty"`
}

// End is the place after every event up to position.
func End(position fsm.Position) Cursor { return Cursor{Position: position, Ordinal: math.MaxUint32} }

// Before reports whether a stored event can lie between c and other.
func (c Cursor) Before(other Cursor) bool {
	return c.Position < other.Position || c.Position == other.Position && c.Ordinal < other.Ordinal
}

const (
	cursorVersion = 1
	fixedSize     = 1 + 8 + 4
	checksumSize  = 4
)

// Encode returns the cursor as clients hold it: a version, the position, the
// ordinal, the live part if there is one, and a checksum that tells it from other text.
func (c Cursor) Encode() protocol.Cursor {
	raw := append(make([]byte, 0, 64), cursorVersion)
	raw = binary.BigEndian.AppendUint64(raw, uint64(c.Position))
	raw = binary.BigEndian.AppendUint32(raw, c.Ordinal)
	if c.Live != (Live{}) {
		raw = binary.AppendUvarint(raw, uint64(c.Live.Text))
		raw = binary.AppendUvarint(raw, uint64(c.Live.Reasoning))
		raw = append(raw, c.Live.Message...)
	}
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return protocol.Cursor(base64.RawURLEncoding.EncodeToString(raw))
}

// ParseCursor reads what Encode wrote. Empty text is the zero Cursor.
func ParseCursor(text protocol.Cursor) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	bad := protocol.Errorf(protocol.InvalidRequest,
		"after: this is not a cursor; use one that this server gave out, unchanged")
	raw, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(raw) < fixedSize+checksumSize || raw[0] != cursorVersion {
		return Cursor{}, bad
	}
	body, checksum := raw[:len(raw)-checksumSize], raw[len(raw)-checksumSize:]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) {
		return Cursor{}, bad
	}
	c := Cursor{Position: fsm.Position(binary.BigEndian.Uint64(body[1:])), Ordinal: binary.BigEndian.Uint32(body[9:])}
	if d := (decoder{rest: body[fixedSize:]}); len(d.rest) > 0 {
		text, reasoning := d.number(), d.number()
		if d.short || max(text, reasoning) > math.MaxInt32 {
			return Cursor{}, bad
		}
		c.Live = Live{Message: string(d.rest), Text: int(text), Reasoning: int(reasoning)}
	}
	return c, nil
}
