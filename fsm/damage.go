package fsm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// ErrDamaged is in the chain of an error that says that stored bytes are missing, or are not what was written.
var ErrDamaged = errors.New("is damaged")

// Damaged blames a file for a failure to read it. It passes on nil, and a failure that is not the file's fault.
func Damaged(what string, cause error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](cause)
	blameless := fromSystem && errno != syscall.ENOENT && errno != syscall.EIO && errno != syscall.EBADMSG
	if cause == nil || blameless || errors.Is(cause, ErrDamaged) || errors.Is(cause, ErrUnknownVersion) {
		return cause
	}
	return fmt.Errorf("%s %w (%w)", what, ErrDamaged, firstLine{cause})
}

// firstLine keeps a library's report to the length of a sentence.
type firstLine struct{ error }

func (e firstLine) Unwrap() error { return e.error }

func (e firstLine) Error() string {
	const longest = 200
	text := e.error.Error()
	for i, r := range text {
		if r == '\n' || i >= longest {
			return text[:i]
		}
	}
	return text
}

// blameDatabase marks as damage those of Pebble's errors that come from a corrupt, short or missing file.
func (s *Store) blameDatabase(err error) error {
	if pebble.IsCorruptionError(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, fs.ErrNotExist) {
		return Damaged("the database in "+s.dir.path, err)
	}
	return err
}

// checkRead passes on the error of a read, and stops the store if the cause is damage.
func (s *Store) checkRead(err error) error {
	if err == nil {
		return nil
	}
	return s.failIfDamaged(s.blameDatabase(err))
}

func (s *Store) failIfDamaged(err error) error {
	if errors.Is(err, ErrDamaged) {
		return s.fail(err)
	}
	return err
}

// Stop has the store apply nothing more, because the log that feeds it cannot be trusted.
func (s *Store) Stop(cause error) { s.stop(cause) }
