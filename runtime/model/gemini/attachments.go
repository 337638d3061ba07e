package gemini

import (
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// Some of Google's hosts take only 20 MB in a request, with base64.
const (
	maxAttachedBytes = 14 << 20
	maxAttached      = 3000
)

type inlineData struct {
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

func withAttachments(req model.Request, conn *adapter.Conn) model.Request {
	return conn.Attachments(req, adapter.Media{Refuses: refuses, Bytes: maxAttachedBytes, Count: maxAttached})
}

func refuses(a *model.Attachment) string {
	if a.MIMEType == "image/gif" {
		return "Gemini takes no GIF"
	}
	return ""
}
