package archive

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"math"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Writer streams one view of the store as an archive. After a failure it writes nothing more, and Close returns it.
type Writer struct {
	// Rows reads the view, cold rows included. Its Err is the Writer's first failure.
	Rows *rows.Reader

	ctx      context.Context
	blobs    *blob.Store
	manifest Manifest
	tar      *tar.Writer
	sum      hash.Hash
}

// NewWriter begins an archive. view must show cold rows too, and stay open until Close.
func NewWriter(
	ctx context.Context, to io.Writer, blobs *blob.Store, view fsm.Reader, cluster string, taken time.Time,
) *Writer {
	w := &Writer{
		Rows: rows.NewReader(view), ctx: ctx, blobs: blobs, sum: sha256.New(),
		manifest: Manifest{Format: format, Version: version, Cluster: cluster, Taken: taken},
	}
	w.tar = tar.NewWriter(io.MultiWriter(to, w.sum))
	w.JSON(manifestName, w.manifest)
	return w
}

// Agent adds a whole agent.
func (w *Writer) Agent(agent rows.Agent) {
	folder := agentFolder(agent.ID)
	w.Bytes(folder+string(Definition)+".json", w.Rows.Get(agent.Definition()).Value)
	w.List(folder+"versions", func(add func(any)) {
		for _, saved := range w.Rows.Versions(agent.DefinitionHistory()) {
			add(saved)
		}
	})
	w.List(folder+"follow-ups", func(add func(any)) {
		for _, followUp := range w.Rows.FollowUps(agent, "", math.MaxInt) {
			add(followUp.Trigger)
		}
	})
	w.Files(agent, func(rows.File) bool { return true })
	w.Rows.Heads(agent, fsm.Prefix(agent.Heads()), func(c rows.Conversation, _ rows.Head) bool {
		w.Conversation(c)
		return true
	})
}

// Files adds those of an agent's files that want accepts. Call it once for an agent, and not after Agent.
func (w *Writer) Files(agent rows.Agent, want func(rows.File) bool) {
	var files []File
	w.List(agentFolder(agent.ID)+string(FileList), func(add func(any)) {
		for _, file := range ListFiles(w.Rows, agent) {
			if want(file.File) {
				files = append(files, file)
				add(file)
			}
		}
	})
	for _, file := range files {
		name := agentFolder(agent.ID) + string(FileBytes) + file.Path
		if file.Digest == "" {
			w.Bytes(name, w.Rows.Get(agent.FileText(file.Path)).Value)
		} else {
			w.Blob(name, agent.FileBlob(file.Path, file.Digest))
		}
	}
}

// ListFiles returns an agent's own files.
func ListFiles(r *rows.Reader, agent rows.Agent) (files []File) {
	r.Scan(fsm.Prefix(agent.File("")), func(key string, row fsm.Row) bool {
		file := File{Path: key[len(agent.File("")):]}
		r.Decode(key, row, &file.File)
		files = append(files, file)
		return true
	})
	return files
}

// Conversation adds one conversation, and nothing else of its agent.
func (w *Writer) Conversation(c rows.Conversation) {
	r, folder, head := w.Rows, conversationFolder(c.Target()), w.Rows.Head(c)
	w.JSON(folder+string(Opening)+".json", Conversation{
		Target: c.Target(), Began: head.Began, Outside: head.Outside, Sole: head.Sole,
		Summary: string(r.Get(c.Summary()).Value), Summarized: head.Context.From - head.FirstKept,
	})
	r.Blobs(fsm.Prefix(c.Attachment("")), func(key string, each rows.Blob) bool {
		w.Blob(folder+string(Attachments)+each.Digest, key)
		return true
	})
	w.List(folder+string(History), func(add func(any)) {
		addRows[turn.Entry](r, c.Entries(head.FirstKept, head.History), add)
	})
	w.List(folder+string(Runs), func(add func(any)) {
		r.ShownRuns(c, head, func(record turn.Record) bool {
			record.From, record.To = record.From-head.FirstKept, record.To-head.FirstKept
			add(record)
			return true
		})
	})
	w.List(folder+"waiting", func(add func(any)) {
		addRows[turn.Message](r, fsm.Range{From: c.Queued(head.Started()), To: c.Queued(head.Admitted)}, add)
	})
	w.List(folder+"events", func(add func(any)) {
		log := eventlog.Of(w.manifest.Cluster, c)
		for page := (eventlog.Page{More: true}); page.More && r.Err() == nil; {
			page = log.Read(r, page.Next, protocol.MaxPageSize, func(protocol.EventType) bool { return true })
			for _, event := range page.Events {
				add(event)
			}
		}
	})
}

func addRows[T any](r *rows.Reader, keys fsm.Range, add func(any)) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		var value T
		r.Decode(key, row, &value)
		add(value)
		return true
	})
}

// List adds what fill gives it as lines of JSON, in members whose names begin with name. An empty list has none.
func (w *Writer) List(name string, fill func(add func(any))) {
	var piece []byte
	pieces := 0
	flush := func() {
		pieces++
		w.Bytes(fmt.Sprintf("%s-%06d.jsonl", name, pieces), piece)
		piece = piece[:0]
	}
	fill(func(value any) {
		piece = append(piece, w.line(value)...)
		if len(piece) >= pieceBytes {
			flush()
		}
	})
	if len(piece) > 0 {
		flush()
	}
}

// JSON adds a member that holds one value.
func (w *Writer) JSON(name string, value any) { w.Bytes(name, w.line(value)) }

func (w *Writer) line(value any) []byte {
	encoded, err := rows.Encode(value)
	w.Rows.Fail(err)
	return append(encoded, '\n')
}

// Blob adds the blob at a key as a member.
func (w *Writer) Blob(name, key string) {
	data, err := w.blobs.Read(w.ctx, w.Rows, key)
	w.Rows.Fail(err)
	w.Bytes(name, data)
}

// Bytes adds a member.
func (w *Writer) Bytes(name string, data []byte) {
	w.begin(name, len(data))
	w.write(data)
}

func (w *Writer) begin(name string, size int) {
	if w.Rows.Err() == nil {
		w.Rows.Fail(w.tar.WriteHeader(&tar.Header{
			Name: name, Size: int64(size), Mode: 0o600, ModTime: w.manifest.Taken.Truncate(time.Second),
		}))
	}
}

func (w *Writer) write(data []byte) {
	if w.Rows.Err() == nil {
		_, err := w.tar.Write(data)
		w.Rows.Fail(err)
	}
}

// Close ends the archive. After a failure it has no checksum, so that no reader takes it for whole.
func (w *Writer) Close() error {
	w.begin(checksumName, len(checksumLine(w.sum)))
	w.write(checksumLine(w.sum))
	if err := w.Rows.Err(); err != nil {
		return err
	}
	return w.tar.Close()
}

func checksumLine(sum hash.Hash) []byte { return fmt.Appendf(nil, "%x\n", sum.Sum(nil)) }
