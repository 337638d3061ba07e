package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/media"
)

const (
	// windowShare is how much of a window the attachments may take together. Compaction cannot shorten the newest
	// message, so with no such bound one attachment could fail its run.
	windowShare = 0.6
	// assumedWindow stands in for one that is not known.
	assumedWindow = 128_000
	// copiesInFlight is how often a request holds an attachment's bytes: as they are, in base64, and in its body.
	copiesInFlight = 4
	roomPause      = 50 * time.Millisecond
)

// FitAttachments chooses the request's attachments, newest first, as far as the window and the size of a request allow.
// The others become notes. It returns how many bytes of each are shown, and their whole size.
func (c Call) FitAttachments(req *model.Request) (shown map[*model.Part]int, bytes int, leftOut []model.LeftOut) {
	tokens := int(windowShare * float64(c.window()))
	shown = map[*model.Part]int{}
	for _, part := range slices.Backward(ownAttachments(req)) {
		a := part.Attachment
		switch {
		case !a.IsText && !media.Viewable(a.MIMEType):
			leftOut = append(leftOut, part.LeaveOut("models take only text, PDFs, and PNG, JPEG, GIF or WebP images"))
		case bytes+a.Size > protocol.MaxAttachmentBytes:
			leftOut = append(leftOut, part.LeaveOut("newer attachments fill the request"))
		case a.Tokens > tokens && (!a.IsText || tokens == 0):
			leftOut = append(leftOut, part.LeaveOut("it does not fit in the model's window"))
		case a.Tokens > tokens:
			shown[part], tokens, bytes = tokens*turn.BytesPerToken, 0, bytes+a.Size
			leftOut = append(leftOut, model.LeftOut{
				Name: a.Label(), Reason: "only its start fits in the model's window", Attachment: true,
			})
		default:
			shown[part], tokens, bytes = a.Size, tokens-a.Tokens, bytes+a.Size
		}
	}
	return shown, bytes, leftOut
}

// attach gives the attachments that fit their bytes. Text becomes a part of text, and what cannot be read becomes a
// note. Call release when the request is over.
func (g *Gateway) attach(ctx context.Context, call Call, req *model.Request) (leftOut []model.LeftOut, release func()) {
	shown, bytes, leftOut := call.FitAttachments(req)
	release = g.awaitRoom(ctx, call.Agent.Org(), int64(bytes)*copiesInFlight)
	for part, size := range shown {
		a := *part.Attachment
		data, err := g.Blobs.Load(ctx, call.Conversation.Attachment(a.Digest))
		switch {
		case protocol.TypeOf(err) != "":
			leftOut = append(leftOut, part.LeaveOut(err.Error()))
		case err != nil:
			leftOut = append(leftOut, part.LeaveOut("its stored bytes cannot be read"))
		case a.IsText:
			part.Kind, part.Text, part.Attachment = model.Text, inline(&a, data[:size]), nil
		default:
			a.Data, part.Attachment = data, &a
		}
	}
	return leftOut, release
}

// ownAttachments returns the parts that have an attachment, oldest first, in copies of the messages that it may change.
func ownAttachments(req *model.Request) (parts []*model.Part) {
	for i, message := range req.Messages {
		if !message.HasAttachments() {
			continue
		}
		if parts == nil {
			req.Messages = slices.Clone(req.Messages)
		}
		own := slices.Clone(message.Parts)
		req.Messages[i].Parts = own
		for j := range own {
			if own[j].Attachment != nil {
				parts = append(parts, &own[j])
			}
		}
	}
	return parts
}

func inline(a *model.Attachment, text []byte) string {
	end := "[End of the attachment.]"
	if len(text) < a.Size {
		end = fmt.Sprintf("[Only the first %d bytes of the attachment fit in your window.]", len(text))
	}
	const byteOrderMark = "\ufeff"
	content := strings.TrimPrefix(strings.ToValidUTF8(string(text), ""), byteOrderMark)
	return fmt.Sprintf("[An attachment (%s):]\n%s\n%s", a.Describe(), content, end)
}

// awaitRoom waits until the org's share of memory has room for so many bytes, or ctx ends.
func (g *Gateway) awaitRoom(ctx context.Context, org string, bytes int64) (release func()) {
	for bytes > 0 && ctx.Err() == nil {
		if g.Room.Take(org, bytes) == nil {
			return func() { g.Room.Release(org, bytes) }
		}
		select {
		case <-time.After(roomPause):
		case <-ctx.Done():
		}
	}
	return func() {}
}

func (c Call) window() int {
	window, isFallback := c.Plan.Pin.FallbackWindows[c.Model]
	if !isFallback {
		window = c.Plan.Pin.Window
	}
	if window == 0 {
		return assumedWindow
	}
	return window
}
