package anthropic

import (
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// The API takes 32 MB in a request, with base64, and 100 images. It refuses an image that is too large in words that
// the repair knows, and that limit differs between its hosts.
const (
	maxAttachedBytes = 21 << 20
	maxAttached      = 100
)

// source is the bytes of an image or a document.
type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func withAttachments(req model.Request, conn *adapter.Conn) model.Request {
	return conn.Attachments(req, adapter.Media{
		Refuses: conn.RefusedBy(req.Model), Bytes: maxAttachedBytes, Count: maxAttached, InResults: true,
	})
}

func attachmentBlock(a *model.Attachment) block {
	made := block{Type: "image", Source: &source{Type: "base64", MediaType: a.MIMEType, Data: a.Data}}
	if !a.IsImage() {
		made.Type, made.Title = "document", a.Name
	}
	return made
}

// attach adds to a tool_result, whose content then becomes a list.
func (b *block) attach(a *model.Attachment) {
	blocks, isList := b.Content.([]block)
	if text, _ := b.Content.(string); !isList {
		blocks = []block{{Type: "text", Text: text}}
	}
	b.Content = append(blocks, attachmentBlock(a))
}
