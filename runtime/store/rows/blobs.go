package rows

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

// The rows of blobs that lie under no agent.
const (
	// Blobs starts them all.
	Blobs = "B"
	// BackupHolds has a time for each backup under way. Until then no object is deleted, since the backup may need it.
	BackupHolds = Blobs + "h"
	// Objects has the sealed pointer of each object in the bucket, by its Upload.
	Objects = Blobs + "o"
	// AnySegments is present once a segment has been made. Until then no reader need look for one.
	AnySegments = Blobs + "s"
	// NewestObject is written with each new pointer, so that a command can check that there has been none.
	NewestObject = Blobs + "w"
	// Uploads has a time for each Upload that is not kept yet. After it, the upload is abandoned.
	Uploads = Blobs + "u"
)

// uploadMark parts a blob's key from an upload's ID. No blob's key has it, since those are UTF-8.
const uploadMark = "\xff"

// Blob says that some bytes are stored whole. They are in an object if its Upload has a pointer, and else in chunks.
type Blob struct {
	Size int `json:"size"`
	// Digest is the SHA-256 of the bytes, in hexadecimal.
	Digest string `json:"digest"`
	Upload string `json:"upload"`
}

// Upload is one writing of the bytes of the Blob at Key. Its chunks sort straight after that row, so whatever removes
// a prefix of Key removes them too.
type Upload struct{ Key, ID string }

// Chunks starts the upload's chunks.
func (u Upload) Chunks() string { return u.Key + uploadMark + u.ID }

// Agent is whose the upload is.
func (u Upload) Agent() protocol.AgentID { return u.Life().ID }

// Life is the life of that agent.
func (u Upload) Life() Agent { return ParseConversation(u.Key[len("a"):]).Agent }

// Chunk holds a piece of the bytes.
func (u Upload) Chunk(n int) string { return u.Chunks() + number(uint64(n)) }

// Pending is the upload's row under Uploads.
func (u Upload) Pending() string { return Uploads + u.Chunks() }

// Pointer is the upload's row under Objects.
func (u Upload) Pointer() string { return Objects + u.Chunks() }

// ParseUpload reads a key that Pending or Pointer made.
func ParseUpload(key string) Upload {
	blob, id, _ := strings.Cut(key[len(Uploads):], uploadMark)
	return Upload{Key: blob, ID: id}
}

// FileBlobs starts the blobs of the agent's files.
func (a Agent) FileBlobs() string { return a.Prefix() + "fb" }

// FileBlob holds the Blob of a file that is not short text.
func (a Agent) FileBlob(path, digest string) string { return a.FileBlobs() + path + "\x00" + digest }

// Blobs starts all the blobs that the conversation owns: its attachments and its segments.
func (c Conversation) Blobs() string { return c.row("b", "") }

// Attachment holds the Blob of an attachment. With no digest it is the prefix of them all.
func (c Conversation) Attachment(digest string) string { return c.Blobs() + "a" + digest }

// Attached holds the model.Attachments of a message or a tool call, by its ID. With none it is the prefix of them all.
func (c Conversation) Attached(id string) string { return c.row("a", id) }

// Series is a kind of a conversation's rows that are numbered and never change. The oldest may be in segments: blobs
// that each hold a pack of consecutive rows.
type Series string

// The series.
const (
	EventSeries   Series = "e"
	HistorySeries Series = "y"
	RunSeries     Series = "r"
)

// Series starts the rows of a series that are not in a segment.
func (c Conversation) Series(s Series) string { return c.row(string(s), "") }

// Segments starts the segments of a series, oldest first.
func (c Conversation) Segments(s Series) string { return c.Blobs() + string(s) }

// Segment holds the Blob of the segment that ends with the row of that number.
func (c Conversation) Segment(s Series, last uint64) string {
	return fmt.Sprintf("%s%016x", c.Segments(s), last)
}

// SegmentEnd reads the number in a key that Segment made.
func SegmentEnd(key string) fsm.Position {
	last, _ := strconv.ParseUint(key[len(key)-2*numberSize:], 16, 64) // Segment wrote it
	return fsm.Position(last)
}

// ParseSeries reports whether key is, or starts, the key of a row in a series.
func ParseSeries(key string) (c Conversation, s Series, ok bool) {
	id, rest, _ := strings.Cut(key, "\x00")
	if !strings.HasPrefix(id, "a") || len(rest) <= GenerationSize || rest[GenerationSize] != 'c' {
		return c, "", false
	}
	name, row, _ := strings.Cut(rest[GenerationSize+1:], "\x00")
	s = Series(row[:min(len(row), 1)])
	c = ParseConversation(id[1:] + "\x00" + rest[:GenerationSize] + name)
	return c, s, s == EventSeries || s == HistorySeries || s == RunSeries
}

// Blobs visits the blobs in a range that holds nothing else, until visit returns false. It reads no whole blob.
func (r *Reader) Blobs(keys fsm.Range, visit func(key string, blob Blob) (more bool)) {
	for more := true; more; {
		more = false
		r.Scan(keys, func(key string, row fsm.Row) bool {
			key, _, isChunk := strings.Cut(key, uploadMark)
			if isChunk {
				keys.From, more = key+uploadMark+uploadMark, true
				return false
			}
			var blob Blob
			r.Decode(key, row, &blob)
			return r.err == nil && visit(key, blob)
		})
	}
}

// StagedBlob is a blob whose bytes are stored, and which nobody sees until a command keeps it.
type StagedBlob struct {
	Key  string `json:"key"`
	Blob Blob   `json:"blob"`
}

// Upload is where its bytes are.
func (s StagedBlob) Upload() Upload { return Upload{Key: s.Key, ID: s.Blob.Upload} }

// KeepBlob makes a staged blob visible, unless its key has one already. It reports false if the upload was abandoned.
func (tx *Tx) KeepBlob(staged StagedBlob) bool {
	if tx.Get(staged.Key).Revision != 0 {
		return true
	}
	return tx.ReplaceBlob(staged)
}

// ReplaceBlob is KeepBlob for a key that may have a blob, whose chunks are the caller's to delete.
func (tx *Tx) ReplaceBlob(staged StagedBlob) bool {
	var deadline time.Time
	if tx.Load(staged.Upload().Pending(), &deadline) == 0 {
		return false
	}
	tx.Delete(staged.Upload().Pending())
	tx.Save(staged.Key, staged.Blob)
	return true
}

// DeleteBlob removes a blob with its chunks. Its object is swept soon afterwards.
func (tx *Tx) DeleteBlob(key string, blob Blob) {
	tx.Delete(key)
	tx.DeletePrefix(Upload{Key: key, ID: blob.Upload}.Chunks())
}

// DeleteBlobs removes the blobs under a prefix, but for those that keep accepts.
func (tx *Tx) DeleteBlobs(prefix string, keep func(key string) bool) {
	tx.Blobs(fsm.Prefix(prefix), func(key string, blob Blob) bool {
		if keep == nil || !keep(key) {
			tx.DeleteBlob(key, blob)
		}
		return true
	})
}
