package backup

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm/capability"
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// scanner splits a backup into its header and frames, which takes no key.
type scanner struct {
	from   io.Reader
	offset int64 // of the next byte
	buffer bytes.Buffer
}

// take returns the next bytes, which are valid until the next call. Memory is taken as they arrive, not as promised.
func (s *scanner) take(size int) ([]byte, error) {
	s.buffer.Reset()
	got, err := io.CopyN(&s.buffer, s.from, int64(size))
	s.offset += got
	if errors.Is(err, io.EOF) {
		err = invalid("it is cut short after %d bytes", s.offset)
	}
	return s.buffer.Bytes(), err
}

func (s *scanner) header() ([]byte, error) {
	header, err := s.take(headerSize)
	known := min(len(header), len(magic))
	switch {
	case string(header[:known]) != magic[:known]:
		return nil, invalid("it does not start as a Wardrik backup does")
	case len(header) > len(magic) && levelOf(header) > capability.Newest:
		return nil, invalid(
			"it has format version %d and this release reads up to %d; use the release that wrote it, or a newer one",
			levelOf(header), capability.Newest)
	}
	return bytes.Clone(header), err
}

func levelOf(header []byte) capability.Level { return capability.Level(header[len(magic)]) }

func (s *scanner) frame() (prefix uint32, sealed []byte, err error) {
	start, err := s.take(4)
	if err != nil {
		return 0, nil, err
	}
	prefix = binary.BigEndian.Uint32(start)
	if prefix&^lastFrame > maxFrame {
		return 0, nil, s.damaged()
	}
	sealed, err = s.take(int(prefix &^ lastFrame))
	if err == nil && prefix&lastFrame != 0 {
		err = s.end()
	}
	return prefix, sealed, err
}

func (s *scanner) end() error {
	switch _, err := io.CopyN(io.Discard, s.from, 1); {
	case err == nil:
		return invalid("it goes on past its end, at byte %d", s.offset)
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

func (s *scanner) damaged() error {
	return invalid("it is damaged or was altered, before byte %d", s.offset)
}

// CheckComplete reads a backup through, and reports whether it reaches its end. With no key, it cannot tell more.
func CheckComplete(from io.Reader) error {
	s := scanner{from: from}
	_, err := s.header()
	for prefix := uint32(0); err == nil && prefix&lastFrame == 0; {
		prefix, _, err = s.frame()
	}
	return err
}

// A Reader opens a backup, one pack at a time. What it has given is authentic, but is all only once it gives io.EOF.
type Reader struct {
	Manifest Manifest
	KeyID    string // of the key that sealed it

	scanner
	frames *frames
	plain  bytes.Buffer
}

// NewReader reads a backup's start, with whichever key of the keyring sealed it.
func NewReader(from io.Reader, keys keyring.Keyring) (*Reader, error) {
	r := &Reader{scanner: scanner{from: from}}
	header, err := r.header()
	if err != nil {
		return nil, err
	}
	r.KeyID = string(header[len(magic)+1:][:keyIDSize])
	i := slices.Index(keys.IDs(), r.KeyID)
	if i < 0 {
		return nil, invalid("it is sealed with another key: add the key with ID %q to WARDRIK_KEY, after a comma",
			r.KeyID)
	}
	r.frames, err = newFrames(keys.Derive(purpose)[i], header)
	if err != nil {
		return nil, err
	}
	manifest, err := r.Next()
	if errors.Is(err, io.EOF) || err == nil && json.Unmarshal(manifest, &r.Manifest) != nil {
		return nil, invalid("it has no manifest")
	}
	r.Manifest.Level = levelOf(header)
	return r, err
}

// Next returns a pack of rows for fsm.Unpack, which is valid until the next call, or io.EOF at the backup's true end.
func (r *Reader) Next() ([]byte, error) {
	prefix, sealed, err := r.frame()
	if err != nil {
		return nil, err
	}
	nonce, bound := r.frames.next(prefix)
	packed, err := r.frames.aead.Open(sealed[:0], nonce, sealed, bound)
	if err != nil {
		return nil, r.damaged()
	}
	if prefix&lastFrame != 0 {
		return nil, io.EOF
	}
	r.plain.Reset()
	if size, err := r.plain.ReadFrom(io.LimitReader(flate.NewReader(bytes.NewReader(packed)),
		maxPack+1)); err != nil || size > maxPack {
		return nil, r.damaged()
	}
	return r.plain.Bytes(), nil
}

// Packs visits each remaining pack. It returns nil only at the backup's true end.
func (r *Reader) Packs(visit func(pack []byte) error) error {
	for {
		pack, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(pack)
		}
		if err != nil {
			return err
		}
	}
}
