package conversation

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// keepAttachments makes the blobs of a message or a result visible in the step that records it. id is the message's,
// or the call's. It reports false if one of the uploads was abandoned, or was made for another life of the agent.
func (s *step) keepAttachments(id string, attachments []model.Attachment, staged []rows.StagedBlob) bool {
	if len(attachments) == 0 {
		return true
	}
	for _, each := range staged {
		if each.Key != s.c.id.Attachment(each.Blob.Digest) {
			return false
		}
		if !s.KeepBlob(each) {
			return false
		}
	}
	s.Save(s.c.id.Attached(id), attachments)
	return true
}

// StageFiles stores the files of a tool's result, and puts their attachments in their place. One that cannot be stored
// is no reason to lose the result, which goes on saying that the file is not shown.
func StageFiles(
	ctx context.Context, node *cluster.Node, blobs *blob.Store, log *slog.Logger,
	c rows.Conversation, outcome *tool.Outcome,
) (staged []rows.StagedBlob) {
	files, room := outcome.Files, protocol.MaxAttachmentBytes
	outcome.Files = nil
	if len(files) == 0 || node.Level() < capability.Level2 || node.LowOnDisk() {
		return nil
	}
	for _, file := range files[:min(len(files), protocol.MaxAttachments)] {
		a, err := media.Describe(file.Name, file.MIMEType, file.Data)
		if err != nil || a.Size > room {
			continue
		}
		staged, err = blobs.StageAnother(ctx, staged, c.Attachment(a.Digest), file.Data)
		if err != nil {
			log.Warn("could not store a file of a tool's result", "agent", c.Agent.ID, "error", err)
			continue
		}
		a.Index, a.Data, room = len(outcome.Attachments), nil, room-a.Size
		outcome.Attachments = append(outcome.Attachments, a)
		hidden, shown := tool.NotShown(a.Size), fmt.Sprintf("%d bytes attached", a.Size)
		outcome.Text = strings.Replace(outcome.Text, hidden, shown, 1)
		outcome.Beside = strings.Replace(outcome.Beside, hidden, shown, 1)
	}
	return staged
}

// withFiles is the outcome with the attachments that the step could keep.
func (s *step) withFiles(key string, call turn.Call, outcome tool.Outcome, staged []rows.StagedBlob) tool.Outcome {
	if s.c.effects[key] == nil { // it was killed or cancelled first
		return outcome
	}
	if !s.keepAttachments(call.ID, outcome.Attachments, staged) {
		outcome.Attachments = nil
	}
	return outcome
}

// dropBlobs removes what a cleared history had outside its rows. The messages that still wait keep their attachments.
func (s *step) dropBlobs() {
	if s.c.host.store.Level() < capability.Level2 {
		return
	}
	id, head := s.c.id, s.c.head
	waiting := map[string]bool{}
	s.readOwn(func(r *rows.Reader) {
		for number := head.Started(); number < head.Admitted; number++ {
			var message turn.Message
			r.Load(id.Queued(number), &message)
			waiting[id.Attached(message.ID)] = true
			for _, a := range message.Attachments {
				waiting[id.Attachment(a.Digest)] = true
			}
		}
	})
	s.DeleteBlobs(id.Attachment(""), func(key string) bool { return waiting[key] })
	s.Scan(fsm.Prefix(id.Attached("")), func(key string, _ fsm.Row) bool {
		if !waiting[key] {
			s.Delete(key)
		}
		return true
	})
	// By prefix, since the leader may be adding a segment that the replica does not show yet.
	s.DeletePrefix(id.Segments(rows.HistorySeries))
}

// admitAttachments is keepAttachments for a caller's message.
func (s *step) admitAttachments(req *request) error {
	if !s.keepAttachments(req.Message.ID, req.Message.Attachments, req.Blobs) {
		return blob.Abandoned()
	}
	return nil
}
