package openai

import (
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// OpenAI takes 50 MB in a request, with base64.
const (
	maxAttachedBytes = 32 << 20
	maxAttached      = 500
)

// inputPart is a piece of a user's message that has attachments.
type inputPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
}

func withAttachments(req model.Request, conn *adapter.Conn) model.Request {
	return conn.Attachments(req, adapter.Media{
		Refuses: conn.RefusedBy(req.Model), Bytes: maxAttachedBytes, Count: maxAttached,
	})
}

func inputParts(stored []model.Part) []inputPart {
	parts := make([]inputPart, len(stored))
	for i, from := range stored {
		switch a, part := from.Attachment, &parts[i]; {
		case a == nil:
			part.Type, part.Text = "text", from.Text
		case a.IsImage():
			part.Type, part.Image.URL = "image_url", adapter.DataURL(a)
		default:
			part.Type, part.File.Name, part.File.Data = "file", adapter.FileName(a), adapter.DataURL(a)
		}
	}
	return parts
}
