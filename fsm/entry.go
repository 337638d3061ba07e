package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"
)

// An entry is version(1) stamp(8, Unix milliseconds), and then one S2 block of uvarint(count) field(command)...
// Commands repeat their keys and their texts, so this leaves about a third to send, sync and keep.
//
// From level 2 it is wrapped, where it is proposed, as version(1) flags(1) entry checksum(4).
const (
	entryVersion  = 1
	sealedVersion = 2
	sealSize      = 2 + crc32.Size
	flagHash      = 1
	// maxEntryBody is far more than a leader puts in one entry.
	maxEntryBody = 4 * MaxCommandSize
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("the checksum does not match")
)

// entry is a checked view of encoded bytes.
type entry struct {
	stamp    int64
	commands []command
}

// EncodeEntry packs up to [MaxCommandsPerEntry] commands that passed [Validate] into one Raft entry, with the
// leader's time. An entry with no commands is a barrier.
func EncodeEntry(stamp time.Time, commands [][]byte) []byte {
	p := packers.Get().(*packer) //nolint:errcheck // the pool holds nothing else
	p.body = binary.AppendUvarint(p.body[:0], uint64(len(commands)))
	for _, c := range commands {
		p.body = appendField(p.body, c)
	}
	p.block = s2.Encode(p.block[:cap(p.block)], p.body)
	header := binary.BigEndian.AppendUint64([]byte{entryVersion}, uint64(stamp.UnixMilli()))
	entry := slices.Concat(header, p.block)
	if len(p.body) <= reusedBytes {
		packers.Put(p)
	}
	return entry
}

// A packer is the memory that encoding an entry works in.
type packer struct{ body, block []byte }

var packers = sync.Pool{New: func() any { return new(packer) }}

// SealEntry gives an entry a checksum, which every replica verifies as it stores the entry and as it applies it.
func SealEntry(entry []byte) []byte { return seal(entry, 0) }

// EncodeHashRequest makes a sealed barrier at which each replica offers a view: see [Store.HashRequests].
func EncodeHashRequest(stamp time.Time) []byte { return seal(EncodeEntry(stamp, nil), flagHash) }

func seal(entry []byte, flags byte) []byte {
	sealed := append(append(make([]byte, 0, len(entry)+sealSize), sealedVersion, flags), entry...)
	return binary.BigEndian.AppendUint32(sealed, crc32.Checksum(sealed, castagnoli))
}

func isSealed(data []byte) bool { return len(data) > sealSize && data[0] == sealedVersion }

func asksForHash(log *raft.Log) bool {
	return log.Type == raft.LogCommand && isSealed(log.Data) && log.Data[1]&flagHash != 0
}

// CheckEntry verifies an entry's checksum, if it has one.
func CheckEntry(data []byte) error {
	end := len(data) - crc32.Size
	if isSealed(data) && crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return errChecksum
	}
	return nil
}

// UnpackEntry returns an entry's stamp, and its commands as they were before compression.
func UnpackEntry(data []byte) (stamp int64, body []byte, err error) {
	return unpackEntry(data, allocate)
}

func allocate(size int) []byte { return make([]byte, size) }

func unpackEntry(data []byte, room func(size int) []byte) (stamp int64, body []byte, err error) {
	if err := CheckEntry(data); err != nil {
		return 0, nil, Damaged("the entry", err)
	}
	if isSealed(data) {
		data = data[2 : len(data)-crc32.Size]
	}
	d := decoder{rest: data}
	if v := d.byte(); !d.broken && v != entryVersion {
		return 0, nil, unknownVersion("the entry", int(v), sealedVersion)
	}
	stamp = int64(d.uint64())
	size, err := s2.DecodedLen(d.rest)
	if err != nil || d.broken || size > maxEntryBody {
		return 0, nil, fmt.Errorf("malformed entry: %w", errFraming)
	}
	body, err = s2.Decode(room(size), d.rest)
	if err != nil {
		return 0, nil, fmt.Errorf("malformed entry: %w", err)
	}
	return stamp, body, nil
}

// decodeEntry reuses the memory of spare, and unpacks the commands into what room gives it.
func decodeEntry(data []byte, spare []command, room func(size int) []byte) (entry, error) {
	stamp, body, err := unpackEntry(data, room)
	if err != nil {
		return entry{}, err
	}
	e, d := entry{stamp: stamp, commands: spare[:0]}, decoder{rest: body}
	count := d.uvarint()
	if count > MaxCommandsPerEntry {
		return entry{}, fmt.Errorf("malformed entry: %d commands, and the limit is %d", count, MaxCommandsPerEntry)
	}
	for slot := range count {
		c, err := decodeCommand(d.field())
		if err != nil {
			return entry{}, fmt.Errorf("slot %d: %w", slot, err)
		}
		e.commands = append(e.commands, c)
	}
	if !d.finished() {
		return entry{}, fmt.Errorf("malformed entry: %w", errFraming)
	}
	return e, nil
}
