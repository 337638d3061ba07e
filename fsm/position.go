package fsm

import (
	"encoding/binary"
	"fmt"
)

// Position names one command in the log: an era (12 bits), a Raft index (44) and the command's slot in its entry (8).
// Positions are ordered and never reused. Zero means none.
type Position uint64

const (
	slotBits     = 8
	indexBits    = 44
	maxIndex     = 1<<indexBits - 1
	lastSlot     = 1<<slotBits - 1
	firstEra     = 1
	positionSize = 8
)

func position(era uint16, index uint64, slot int) Position {
	return Position(uint64(era)<<(indexBits+slotBits) | index<<slotBits | uint64(slot))
}

// Era counts the logs that the state has lived in. The first is 1.
func (p Position) Era() uint16 { return uint16(p >> (indexBits + slotBits)) }

// Index is the Raft index of the command's entry.
func (p Position) Index() uint64 { return uint64(p>>slotBits) & maxIndex }

// Key is p as eight bytes that sort as positions do.
func (p Position) Key() string {
	var b [positionSize]byte
	return string(p.appendTo(b[:0]))
}

func (p Position) String() string { return fmt.Sprintf("%d.%d.%d", p.Era(), p.Index(), p&lastSlot) }

func (p Position) appendTo(b []byte) []byte { return binary.BigEndian.AppendUint64(b, uint64(p)) }

func readPosition(b []byte) Position { return Position(binary.BigEndian.Uint64(b)) }

// PositionOf reads the position in a key's last eight bytes. A shorter key gives zero.
func PositionOf(key string) Position {
	if len(key) < positionSize {
		return 0
	}
	return readPosition([]byte(key[len(key)-positionSize:]))
}
