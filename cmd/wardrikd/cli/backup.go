package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/runtime/store/backup"
)

type backupCommands struct {
	Save    backupSaveCommand    `cmd:"" help:"Write the cluster's whole state to a file, sealed with its key."`
	Verify  backupVerifyCommand  `cmd:"" help:"Check a backup with the key alone, and say what it holds."`
	Restore backupRestoreCommand `cmd:"" help:"Load a backup into a cluster that has no agents."`
}

type backupSaveCommand struct {
	File      string `arg:"" help:"Where to write. It appears only once it is whole."`
	Overwrite bool   `help:"Replace the file if it exists."`
	clientFlags
}

func (*backupSaveCommand) Help() string {
	return `The cluster goes on working meanwhile. Keep WARDRIK_KEY apart from the file: without it, the backup is of no use.

Example:

  wardrikd backup save wardrik-$(date +%F).backup`
}

func (c *backupSaveCommand) Run(ctx context.Context, term console, api *client.Client) error {
	// Typing save for restore must not replace the last good backup with one of an empty cluster.
	fetch := func(w io.Writer) error { return api.Backup(ctx, w) }
	return saveDownload(term, c.File, c.Overwrite, fetch, func(saved *io.SectionReader) error {
		return backup.CheckComplete(saved)
	})
}

// saveDownload writes a file that appears only once verify has found it whole.
func saveDownload(
	term console, path string, overwrite bool, fetch func(io.Writer) error, verify func(*io.SectionReader) error,
) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return failure(exitUsage, "%s is not a file", path)
	} else if err == nil && !overwrite {
		return failure(exitUsage, "%s exists: choose another name, or give --overwrite", path)
	}
	meter := &meter{progress: term.progress(), verb: "saved"}
	defer meter.end()
	err := replaceFile(path, func(draft *os.File) error {
		if err := fetch(io.MultiWriter(draft, meter)); err != nil {
			return err
		}
		// A proxy can end a broken download as if it were whole.
		return verify(io.NewSectionReader(draft, 0, meter.done))
	})
	meter.end()
	if err != nil {
		return fmt.Errorf("nothing was saved: %w", err)
	}
	return term.done(fields{"file": path, "bytes": meter.done}, "Saved %s (%s).", path, byteSize(meter.done))
}

// replaceFile makes a file that only its owner can read appear whole and durable, or not at all.
func replaceFile(path string, fill func(draft *os.File) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	draft, err := os.CreateTemp(dir.Name(), ".wardrik-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := fill(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

// meter shows how many bytes have been written to it.
type meter struct {
	*progress
	verb        string
	done, total int64 // total is 0 if it is unknown
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	if m.total == 0 {
		m.update("%s %s", m.verb, byteSize(m.done))
	} else {
		m.update("%s %s of %s", m.verb, byteSize(m.done), byteSize(m.total))
	}
	return len(p), nil
}
