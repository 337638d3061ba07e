package turn

import (
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// maxLeftOutKept bounds the attachments that a run's record names, since the head holds that record.
const maxLeftOutKept = 10

// withAttachments puts each attachment at its place among a message's parts.
func withAttachments(parts []model.Part, attachments []model.Attachment) []model.Part {
	for _, a := range attachments {
		parts = slices.Insert(parts, min(a.Index, len(parts)), model.Part{Kind: model.Blob, Attachment: &a})
	}
	return parts
}

func publishAttachment(a *model.Attachment) protocol.Part {
	return protocol.Part{Type: protocol.BlobPart, MIMEType: a.MIMEType, Size: a.Size, Name: a.Name}
}

// publishAttachments returns nil if there are none.
func publishAttachments(parts []model.Part) (published []protocol.Part) {
	for _, part := range parts {
		if part.Attachment != nil {
			published = append(published, publishAttachment(part.Attachment))
		}
	}
	return published
}

// resultAttachments are the parts that follow a call's result.
func resultAttachments(callID string, attachments []model.Attachment) (parts []model.Part) {
	for _, a := range attachments {
		parts = append(parts, model.Part{Kind: model.Blob, CallID: callID, Attachment: &a})
	}
	return parts
}

// attachmentsLeftOut is what a reply says of a model call's.
func attachmentsLeftOut(all []model.LeftOut) (kept []protocol.LeftOut) {
	for _, left := range all {
		if left.Attachment && len(kept) < maxLeftOutKept {
			kept = append(kept, protocol.LeftOut{Name: left.Name, Reason: brief(left.Reason)})
		}
	}
	return kept
}

func (e Entry) attachedTokens() (tokens int) {
	for _, part := range e.Parts {
		if part.Attachment != nil {
			tokens += part.Attachment.Tokens
		}
	}
	return tokens
}
