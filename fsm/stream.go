package fsm

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
)

// A snapshot travels as the files of its checkpoint:
//
//	stream  magic(8) version(1) position(8) count(4) file... SHA-256 of all that came before(32)
//	file    length(1) name size(8) contents
//
// The state in the files has reached the position, and may be beyond it.
const (
	snapshotMagic   = "WDRKSNAP"
	snapshotVersion = 1

	maxSnapshotFiles = 1 << 20
)

var errNotSnapshot = errors.New("not a snapshot")

// streamReader produces a checkpoint's stream as it is read, with one file open at a time.
type streamReader struct {
	size  int64 // of the whole stream
	body  io.Reader
	files []*lazyFile
	sum   hash.Hash
	tail  io.Reader // the checksum, once the body has been read
}

func newStreamReader(checkpoint directory, at Position) (*streamReader, error) {
	names, err := checkpoint.fs.List(checkpoint.path)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	header := at.appendTo(append([]byte(snapshotMagic), snapshotVersion))
	header = binary.BigEndian.AppendUint32(header, uint32(len(names)))
	r := &streamReader{size: int64(len(header)) + sha256.Size, sum: sha256.New()}
	parts := []io.Reader{bytes.NewReader(header)}
	for _, name := range names {
		info, err := checkpoint.fs.Stat(checkpoint.join(name))
		if err != nil {
			return nil, err
		}
		header := append([]byte{byte(len(name))}, name...)
		header = binary.BigEndian.AppendUint64(header, uint64(info.Size()))
		file := &lazyFile{dir: checkpoint, name: name}
		r.files = append(r.files, file)
		r.size += int64(len(header)) + info.Size()
		parts = append(parts, bytes.NewReader(header), file)
	}
	r.body = io.TeeReader(io.MultiReader(parts...), r.sum)
	return r, nil
}

func (r *streamReader) Read(p []byte) (int, error) {
	if r.tail == nil {
		n, err := r.body.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		r.tail = bytes.NewReader(r.sum.Sum(nil))
		if n > 0 {
			return n, nil
		}
	}
	return r.tail.Read(p)
}

func (r *streamReader) close() {
	for _, f := range r.files {
		f.close()
	}
}

// lazyFile is open only from its first read to its last.
type lazyFile struct {
	dir   directory
	name  string
	file  io.ReadCloser
	check func() error // if set, comes before the first read
}

func (f *lazyFile) Read(p []byte) (int, error) {
	if f.file == nil {
		if f.check != nil {
			if err := f.check(); err != nil {
				return 0, err
			}
		}
		file, err := f.dir.fs.Open(f.dir.join(f.name))
		if err != nil {
			return 0, err
		}
		f.file = file
	}
	n, err := f.file.Read(p)
	if errors.Is(err, io.EOF) {
		f.close()
	}
	return n, err
}

func (f *lazyFile) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}

// unpackStream writes a stream's files, durably, to a new directory, and returns its position. After an error the
// directory's contents mean nothing.
func unpackStream(stream io.Reader, into directory) (Position, error) {
	sum := sha256.New()
	body := io.TeeReader(stream, sum)
	at, count, err := readStreamHeader(body)
	if err != nil {
		return 0, err
	}
	if err := into.create(); err != nil {
		return 0, err
	}
	for range count {
		if err := unpackFile(body, into); err != nil {
			return 0, err
		}
	}
	tail, err := io.ReadAll(io.LimitReader(stream, sha256.Size+1))
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(tail, sum.Sum(nil)) {
		return 0, errChecksum
	}
	return at, into.sync()
}

func readStreamHeader(r io.Reader) (at Position, files uint32, err error) {
	start, err := readExactly(r, len(snapshotMagic)+1)
	if err != nil {
		return 0, 0, err
	}
	if !bytes.HasPrefix(start, []byte(snapshotMagic)) {
		return 0, 0, errNotSnapshot
	}
	if v := start[len(snapshotMagic)]; v != snapshotVersion {
		return 0, 0, unknownVersion("the snapshot", int(v), snapshotVersion)
	}
	rest, err := readExactly(r, positionSize+4)
	if err != nil {
		return 0, 0, err
	}
	files = binary.BigEndian.Uint32(rest[positionSize:])
	if files > maxSnapshotFiles {
		return 0, 0, fmt.Errorf("%w: it claims %d files", errNotSnapshot, files)
	}
	return readPosition(rest), files, nil
}

func unpackFile(r io.Reader, into directory) error {
	length, err := readExactly(r, 1)
	if err != nil {
		return err
	}
	header, err := readExactly(r, int(length[0])+8)
	if err != nil {
		return err
	}
	name, size := string(header[:length[0]]), int64(binary.BigEndian.Uint64(header[length[0]:]))
	if !isPlainName(name) || size < 0 {
		return fmt.Errorf("%w: a file has a bad name or size", errNotSnapshot)
	}
	contents := &io.LimitedReader{R: r, N: size}
	if err := into.writeFile(name, contents); err != nil {
		return err
	}
	if contents.N > 0 {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// isPlainName admits the names that Pebble gives its files, and none that leads out of a directory.
func isPlainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
	return name != "" && name[0] != '.' && strings.Trim(name, allowed) == ""
}

func readExactly(r io.Reader, n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return b, err
}
