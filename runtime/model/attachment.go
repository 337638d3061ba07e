package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// PDF is the one type of document that providers read.
const PDF = "application/pdf"

// Attachment stands for bytes in a message or a tool's result. Its JSON is a stored format, which has no bytes.
type Attachment struct {
	// Index is its place among the parts of its message, or among the attachments of its result.
	Index    int    `json:"index"`
	Name     string `json:"name,omitempty"`
	MIMEType string `json:"mime_type"`
	Size     int    `json:"size"`
	// Digest names its blob among the conversation's.
	Digest string `json:"digest"`
	// IsText means that the bytes are UTF-8 text, which any model takes.
	IsText bool `json:"is_text,omitempty"`
	// Tokens is about how much of a model's window it takes.
	Tokens int `json:"tokens"`

	// Data is the bytes. Only a request to a provider has them.
	Data []byte `json:"-"`
}

// IsImage reports whether the attachment is a picture.
func (a *Attachment) IsImage() bool { return !a.IsText && strings.HasPrefix(a.MIMEType, "image/") }

// Label is what people call the attachment.
func (a *Attachment) Label() string { return cmp.Or(a.Name, a.MIMEType) }

// Describe is what a model is told of the attachment in words.
func (a *Attachment) Describe() string {
	if a.Name == "" {
		return fmt.Sprintf("%s, %d bytes", a.MIMEType, a.Size)
	}
	return fmt.Sprintf("%q, %s, %d bytes", a.Name, a.MIMEType, a.Size)
}

// LeaveOut turns a part with an attachment into a note that tells the model why it is not there, and returns what the
// caller is told.
func (p *Part) LeaveOut(reason string) LeftOut {
	a := p.Attachment
	p.Kind, p.Attachment = Text, nil
	p.Text = fmt.Sprintf("[An attachment (%s) is not shown to you: %s.]", a.Describe(), reason)
	return LeftOut{Name: a.Label(), Reason: reason, Attachment: true}
}

// HasAttachments reports whether any of the message's parts is a Blob.
func (m Message) HasAttachments() bool {
	return slices.ContainsFunc(m.Parts, func(part Part) bool { return part.Attachment != nil })
}
