// Package backup writes and reads backups: a cluster's rows at one position, as a stream sealed by its key.
//
//	header  "wardrik backup\n" level(1) key ID(8) salt(32)
//	frame   last(1 bit) length(31 bits) sealed(length)
//
// The level is the capability level of the cluster, so a build that could misread the rows refuses the backup.
//
// A frame is DEFLATE inside AES-256-GCM. Its key comes from the cluster's and the salt, its nonce is its number, and
// its tag also covers the header and its own first four bytes. So no frame can be changed, moved, repeated or left out
// unnoticed. The first holds the Manifest as JSON, the last holds nothing, and each between holds a pack of rows.
//
// It is internal to Wardrik and may change in any release.
package backup

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// StagedLife is how long the packs of a restore that has gone quiet are kept.
const StagedLife = 2 * time.Minute

const (
	magic      = "wardrik backup\n"
	keyIDSize  = 8
	saltSize   = 32
	headerSize = len(magic) + 1 + keyIDSize + saltSize
	purpose    = "backup"

	lastFrame = 1 << 31
	// packBytes bounds a pack, unless it holds one row that is larger. No row is larger than the command that wrote it.
	packBytes = 256 << 10
	maxPack   = fsm.MaxCommandSize
	// maxFrame allows for a pack that DEFLATE can only make longer.
	maxFrame = maxPack + maxPack/256
)

// ErrInvalid marks every error that is the fault of the backup's bytes, or of the key, rather than of reading them.
var ErrInvalid = errors.New("the backup cannot be used")

// Manifest says whose state a backup holds, and from when.
type Manifest struct {
	Cluster  string       `json:"cluster"`
	Position fsm.Position `json:"position"` // no row is newer
	Taken    time.Time    `json:"taken"`
	// Level is what a cluster needs to restore it. It is stored in the header.
	Level capability.Level `json:"-"`
}

// frames seals or opens one backup's frames, in order.
type frames struct {
	header []byte
	aead   cipher.AEAD
	count  uint64
}

func newFrames(key keyring.Key, header []byte) (*frames, error) {
	secret, err := hkdf.Key(sha256.New, key.Secret[:], header[headerSize-saltSize:], "frames", len(key.Secret))
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &frames{header: header, aead: aead}, err
}

// next returns the nonce and the additional data of the frame that starts with prefix.
func (f *frames) next(prefix uint32) (nonce, bound []byte) {
	f.count++
	return binary.BigEndian.AppendUint64(make([]byte, 4),
		f.count), binary.BigEndian.AppendUint32(slices.Clip(f.header), prefix)
}
