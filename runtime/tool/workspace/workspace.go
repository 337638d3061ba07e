// Package workspace keeps agents' files as replicated rows or blobs, and gives the
// tools over them. A change is only ever added to a transaction, so it commits
// with whatever else that holds, and only if what it read is unchanged.
//
// It is internal to Wardrik and may change in any release.
package workspace

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	maxPathBytes = 512
	// sharedFolder holds the mounts, and none of an agent's own files.
	sharedFolder = "shared"
)

// CheckPath refuses a path that cannot be that of one of an agent's own files.
// It mends none: a file has one spelling, so a policy's rule on it has no way around.
func CheckPath(path string) error {
	switch first, _, _ := strings.Cut(path, "/"); {
	case len(path) > maxPathBytes:
		return invalid("path: is %d bytes long, and the limit is %d", len(path), maxPathBytes)
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) || strings.Contains(path, `\`):
		return invalid("path: must be UTF-8, with no backslash or control character")
	case first == sharedFolder:
		return invalid("path: %s/ is kept for mounts of other agents' files", sharedFolder)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return invalid(`path: must be relative, such as notes/today.md, with no empty, "." or ".." segment`)
		}
	}
	return nil
}

// Read returns one of an agent's own files that is short text.
func Read(r *rows.Reader, agent rows.Agent, path string) (text string, file rows.File, err error) {
	file, err = Stat(r, agent, path)
	switch {
	case err != nil:
		return "", file, err
	case file.Digest != "":
		return "", file, invalid("path: the file is %d bytes of %s, and this takes only text of up to 1 MB",
			file.Size, file.MIMEType)
	}
	return string(r.Get(agent.FileText(path)).Value), file, nil
}

// Stat returns what is known of one of an agent's own files.
func Stat(r *rows.Reader, agent rows.Agent, path string) (file rows.File, err error) {
	err = CheckPath(path)
	if err == nil && r.Load(agent.File(path), &file) == 0 {
		err = protocol.Errorf(protocol.NotFound, "there is no file %q", path)
	}
	return file, err
}

// Write creates or replaces a file. outside marks its text as outside content, and the erasure of any of whose
// takes it. A refusal writes nothing.
func Write(tx *rows.Tx, agent rows.Agent, path, text string, outside bool, whose ...string) error {
	switch err := CheckPath(path); {
	case err != nil:
		return err
	case len(text) > protocol.MaxFileBytes:
		return tooLong(len(text))
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return invalid("content: must be UTF-8 text, with no zero byte")
	}
	if err := replace(tx, agent, path, rows.File{Size: len(text), Outside: outside, Whose: whose}); err != nil {
		return err
	}
	tx.Put(agent.FileText(path), []byte(text))
	index.Put(tx, agent, path, text)
	return nil
}

// replace records a file whose bytes the caller writes, and removes the blob of the one before it.
func replace(tx *rows.Tx, agent rows.Agent, path string, file rows.File) error {
	before, grown, added := growth(&tx.Reader, agent, path, file.Size)
	if err := checkRoom(&tx.Reader, agent, grown, added); err != nil {
		return err
	}
	if before.Digest != file.Digest {
		deleteBlob(tx, agent, path, before)
	}
	file.Whose = whoseFile(path, before.Whose, file.Whose)
	file.Updated = wall.Now().UTC().Truncate(time.Millisecond)
	tx.Save(agent.File(path), file)
	tx.Add(agent.FileUsage(), grown, added)
	return nil
}

// growth is the bytes and the files that the workspace gains by a file of that size.
func growth(r *rows.Reader, agent rows.Agent, path string, size int) (before rows.File, grown, added int64) {
	if r.Load(agent.File(path), &before) == 0 {
		added = 1
	}
	return before, int64(size - before.Size), added
}

// checkRoom reads the usage only for a write that takes more, so that no other can conflict on it.
func checkRoom(r *rows.Reader, agent rows.Agent, grown, added int64) error {
	if grown <= 0 && added == 0 {
		return nil
	}
	switch used := fsm.Counters(r.Get(agent.FileUsage()).Value, 2); {
	case used[0]+grown > protocol.MaxWorkspaceBytes:
		return invalid("the workspace holds %d bytes, and this would pass its limit of %d; delete some files",
			used[0], protocol.MaxWorkspaceBytes)
	case used[1]+added > protocol.MaxWorkspaceFiles:
		return invalid("the workspace holds %d files, which is its limit; delete some", used[1])
	}
	return nil
}

// Delete removes a file.
func Delete(tx *rows.Tx, agent rows.Agent, path string) error {
	file, err := Stat(&tx.Reader, agent, path)
	if err == nil {
		tx.Delete(agent.File(path))
		tx.Delete(agent.FileText(path))
		deleteBlob(tx, agent, path, file)
		index.Put(tx, agent, path, "")
		tx.Add(agent.FileUsage(), -int64(file.Size), -1)
	}
	return err
}

// List visits, in order, the agent's own files that start with prefix and come after the path after.
func List(r *rows.Reader, agent rows.Agent, prefix, after string, visit func(protocol.File) (more bool)) {
	r.Scan(fsm.Prefix(agent.File(prefix)).After(agent.File(after)), func(key string, row fsm.Row) bool {
		var file rows.File
		r.Decode(key, row, &file)
		path := key[len(agent.File("")):]
		return visit(protocol.File{
			Path: path, Size: file.Size, UpdatedAt: file.Updated, Outside: file.Outside, MIMEType: file.MIMEType,
		})
	})
}

func tooLong(size int) error {
	return invalid("content: the file would be %d bytes long, and the limit is %d", size, protocol.MaxFileBytes)
}

func invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.InvalidRequest, format, args...)
}
