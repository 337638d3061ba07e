package responses

import (
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// OpenAI takes 50 MB in a request, with base64.
const (
	maxAttachedBytes = 32 << 20
	maxAttached      = 500
)

// inputPart is a piece of a message, or of a call's output, that has attachments.
type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	FileName string `json:"filename,omitempty"`
	FileData string `json:"file_data,omitempty"`
}

func withAttachments(req model.Request, conn *adapter.Conn) model.Request {
	return conn.Attachments(req, adapter.Media{
		Refuses: conn.RefusedBy(req.Model), Bytes: maxAttachedBytes, Count: maxAttached, InResults: true,
	})
}

func newInputPart(from model.Part) inputPart {
	switch a := from.Attachment; {
	case a == nil:
		return inputPart{Type: "input_text", Text: from.Text}
	case a.IsImage():
		return inputPart{Type: "input_image", ImageURL: adapter.DataURL(a), Detail: "auto"}
	default:
		return inputPart{Type: "input_file", FileName: adapter.FileName(a), FileData: adapter.DataURL(a)}
	}
}

// userItem is a user's message that has attachments.
func userItem(message model.Message) item {
	var parts []inputPart
	for _, part := range message.Parts {
		parts = append(parts, newInputPart(part))
	}
	return item{Type: messageItem, Role: model.User, Content: parts}
}

// attach adds to a call's output, which then becomes a list.
func (i *item) attach(part model.Part) {
	parts, isList := i.Output.([]inputPart)
	if text, _ := i.Output.(string); !isList {
		parts = []inputPart{newInputPart(model.Part{Text: text})}
	}
	i.Output = append(parts, newInputPart(part))
}
