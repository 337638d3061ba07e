package consensus

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

// A journal is a file of a fixed size: a random salt, and then a record for each entry.
//
//	checksum(4) index(8) term(8) time(8) type(1) len(extensions)(4) len(data)(4) extensions data
//
// Each checksum continues from the one before, and the first from the salt. So the records end at the first that
// fails, and a new salt empties the file.
//
// In a protected log the file ends with a mark, index(8) checksum(4): an entry that the log is known to have synced.
// Records that end short of it were damaged, and any beyond it were torn by a crash. The mark is written after each
// sync and reaches the disk with the next, so an append still takes one.
const (
	journalVersion   = 1
	protectedVersion = 2
	markAt           = journalSize - 8 - checksumSize
	journalSize      = 1 << 20
	checksumSize     = 4
	recordOverhead   = checksumSize + 3*8 + 1 + 2*4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type journal struct {
	fs       vfs.FS
	path     string
	file     vfs.File
	mark     uint64
	end      int
	checksum uint32
	buffer   []byte
}

// createJournal writes every block now, so that an append changes no metadata and needs no free space.
func createJournal(fs vfs.FS, path string) error {
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer file.Close()
	// Linux caches a file in units as large as the writes that made it, and syncs a unit whole.
	for range journalSize / 4096 {
		if _, err := file.Write(make([]byte, 4096)); err != nil {
			return err
		}
	}
	if err := file.Sync(); err != nil {
		return err
	}
	dir, err := fs.OpenDir(fs.PathDir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// journalContent is what the file holds.
type journalContent struct {
	salt    uint32
	entries []*raft.Log
	mark    uint64
	marked  bool // whether the mark is sound
}

// read goes by the file's name, so that it misses a file that has been deleted.
func (j *journal) read() (journalContent, error) {
	file, err := j.fs.Open(j.path)
	if err != nil {
		return journalContent{}, fsm.Damaged(j.path, err)
	}
	defer file.Close()
	be, content := binary.BigEndian, make([]byte, journalSize)
	if _, err := io.ReadFull(file, content); err != nil {
		return journalContent{}, fsm.Damaged(j.path, err)
	}
	salt, mark := be.Uint32(content), be.Uint64(content[markAt:])
	return journalContent{
		salt: salt, entries: decodeRecords(content[checksumSize:], salt),
		mark: mark, marked: bytes.Equal(content[markAt:], encodeMark(mark)),
	}, nil
}

func encodeMark(index uint64) []byte {
	mark := encodeNumber(index)
	return binary.BigEndian.AppendUint32(mark, crc32.Checksum(mark, castagnoli))
}

// setMark is for an index that is synced already.
func (j *journal) setMark(index uint64) error {
	j.mark = max(j.mark, index) // it may be on the disk, even if the write fails
	_, err := j.file.WriteAt(encodeMark(index), markAt)
	return err
}

// syncMark is the only way to lower the mark.
func (j *journal) syncMark(index uint64) error {
	if err := j.setMark(index); err != nil {
		return err
	}
	if err := j.sync(); err != nil {
		return err
	}
	j.mark = index
	return nil
}

func decodeRecords(rest []byte, checksum uint32) (entries []*raft.Log) {
	be := binary.BigEndian
	for len(rest) >= recordOverhead {
		dataAt := recordOverhead + uint64(be.Uint32(rest[29:]))
		end := dataAt + uint64(be.Uint32(rest[33:]))
		if end > uint64(len(rest)) {
			break
		}
		checksum = crc32.Update(checksum, castagnoli, rest[checksumSize:end])
		if checksum != be.Uint32(rest) {
			break
		}
		entries = append(entries, &raft.Log{
			Index: be.Uint64(rest[4:]), Term: be.Uint64(rest[12:]),
			AppendedAt: time.UnixMicro(int64(be.Uint64(rest[20:]))),
			Type:       raft.LogType(rest[28]), Extensions: rest[recordOverhead:dataAt], Data: rest[dataAt:end],
		})
		rest = rest[end:]
	}
	return entries
}

func (j *journal) fits(entries []*raft.Log) bool {
	end := j.end
	for _, entry := range entries {
		end += recordOverhead + len(entry.Extensions) + len(entry.Data)
	}
	return end <= markAt
}

// append writes entries that fit. Sync them before anything else is written.
func (j *journal) append(entries []*raft.Log) error {
	be, records, checksum := binary.BigEndian, j.buffer[:0], j.checksum
	for _, e := range entries {
		start := len(records)
		records = be.AppendUint64(be.AppendUint64(be.AppendUint32(records, 0), e.Index), e.Term)
		records = append(be.AppendUint64(records, uint64(e.AppendedAt.UnixMicro())), byte(e.Type))
		records = be.AppendUint32(be.AppendUint32(records, uint32(len(e.Extensions))), uint32(len(e.Data)))
		records = append(append(records, e.Extensions...), e.Data...)
		checksum = crc32.Update(checksum, castagnoli, records[start+checksumSize:])
		be.PutUint32(records[start:], checksum)
	}
	j.buffer = records
	return j.write(records, j.end, checksum)
}

func (j *journal) empty() error {
	salt := make([]byte, checksumSize)
	_, _ = rand.Read(salt) // it never fails
	if err := j.write(salt, 0, binary.BigEndian.Uint32(salt)); err != nil {
		return err
	}
	return j.sync()
}

// write leaves the journal full if it fails, so that nothing follows bytes that may not be on the disk.
func (j *journal) write(b []byte, at int, checksum uint32) error {
	j.end = journalSize
	if _, err := j.file.WriteAt(b, int64(at)); err != nil {
		return err
	}
	j.end, j.checksum = at+len(b), checksum
	return nil
}

// sync also leaves the journal full if it fails.
func (j *journal) sync() error {
	err := j.file.SyncData()
	if err != nil {
		j.end = journalSize
	}
	return err
}
