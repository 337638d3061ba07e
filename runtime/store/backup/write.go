package backup

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// A Writer streams a backup. It holds one pack at a time.
type Writer struct {
	to      io.Writer
	frames  *frames
	pack    []byte
	squeeze *flate.Writer
	packed  bytes.Buffer
	frame   []byte
}

// NewWriter starts a backup that the keyring's first key seals.
func NewWriter(to io.Writer, keys keyring.Keyring, manifest Manifest) (*Writer, error) {
	key, salt := keys.Derive(purpose)[0], make([]byte, saltSize)
	rand.Read(salt)
	level := max(manifest.Level, capability.Level1)
	header := slices.Concat([]byte(magic), []byte{byte(level)}, []byte(key.ID), salt)
	frames, err := newFrames(key, header)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	w := &Writer{to: to, frames: frames}
	w.squeeze, _ = flate.NewWriter(nil, flate.BestSpeed) // it fails only for an unknown level
	if _, err := to.Write(header); err != nil {
		return nil, err
	}
	return w, w.writeFrame(encoded, 0)
}

// Add appends a row.
func (w *Writer) Add(key string, row fsm.Row) error {
	if len(w.pack)+len(key)+len(row.Value) > packBytes {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.pack = fsm.AppendPacked(w.pack, key, row)
	return nil
}

// Finish ends the backup. Without it, every reader finds the backup cut short.
func (w *Writer) Finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.writeFrame(nil, lastFrame)
}

func (w *Writer) flush() error {
	pack := w.pack
	w.pack = pack[:0]
	if len(pack) == 0 {
		return nil
	}
	return w.writeFrame(pack, 0)
}

func (w *Writer) writeFrame(plain []byte, flag uint32) error {
	w.packed.Reset()
	w.squeeze.Reset(&w.packed)
	_, _ = w.squeeze.Write(plain) // a buffer takes everything
	_ = w.squeeze.Close()
	prefix := flag | uint32(w.packed.Len()+w.frames.aead.Overhead())
	nonce, bound := w.frames.next(prefix)
	w.frame = w.frames.aead.Seal(binary.BigEndian.AppendUint32(w.frame[:0], prefix), nonce, w.packed.Bytes(), bound)
	_, err := w.to.Write(w.frame)
	return err
}
