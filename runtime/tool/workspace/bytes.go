package workspace

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// FitsRow reports whether a file's bytes are short plain text. Any others are a blob.
func FitsRow(data []byte) bool {
	return IsShortText(data) && media.Detect(data) == media.PlainText // a PDF can be all ASCII
}

// IsShortText reports whether Write takes these bytes.
func IsShortText(data []byte) bool { return len(data) <= protocol.MaxFileBytes && media.IsText(data) }

// TypeOf is the media type that a file's bytes were found to have.
func TypeOf(file rows.File) string { return cmp.Or(file.MIMEType, media.PlainText) }

// ReadBytes returns the bytes of the file that Stat found. r must be a consistent view.
func ReadBytes(
	ctx context.Context, blobs *blob.Store, r *rows.Reader, agent rows.Agent, path string, file rows.File,
) ([]byte, error) {
	if file.Digest == "" {
		return r.Get(agent.FileText(path)).Value, nil
	}
	return blobs.Read(ctx, r, agent.FileBlob(path, file.Digest))
}

// CheckUpload refuses a file of that size if writing it would fail now.
func CheckUpload(r *rows.Reader, agent rows.Agent, path string, size int) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	if size > protocol.MaxUploadBytes {
		return invalid("content: is %d bytes long, and a file's limit is %d MB", size, protocol.MaxUploadBytes>>20)
	}
	_, grown, added := growth(r, agent, path, size)
	return checkRoom(r, agent, grown, added)
}

// Upload is the bytes of a file that are stored, and not in the workspace yet.
type Upload struct {
	Staged rows.StagedBlob
	path   string
	file   rows.File
}

// Stage stores the bytes of a file that does not fit a row. Discard the upload's Staged afterwards.
func Stage(ctx context.Context, blobs *blob.Store, agent rows.Agent, path string, data []byte) (Upload, error) {
	file := rows.File{Size: len(data), Digest: blob.Digest(data), MIMEType: media.Detect(data)}
	staged, err := blobs.Stage(ctx, agent.FileBlob(path, file.Digest), data)
	return Upload{Staged: staged, path: path, file: file}, err
}

// Write creates or replaces the file.
func (u Upload) Write(tx *rows.Tx, agent rows.Agent) error {
	if u.Staged.Key != agent.FileBlob(u.path, u.file.Digest) { // the agent has been forgotten and defined again
		return blob.Abandoned()
	}
	if !tx.KeepBlob(u.Staged) {
		return blob.Abandoned()
	}
	tx.Delete(agent.FileText(u.path))
	index.Put(tx, agent, u.path, "")
	return replace(tx, agent, u.path, u.file)
}

// deleteBlob removes the blob of a file, if it has one.
func deleteBlob(tx *rows.Tx, agent rows.Agent, path string, file rows.File) {
	if file.Digest != "" {
		var stored rows.Blob
		key := agent.FileBlob(path, file.Digest)
		tx.Load(key, &stored)
		tx.DeleteBlob(key, stored)
	}
}
