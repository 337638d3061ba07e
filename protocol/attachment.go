package protocol

import "encoding/base64"

// The limits on bytes that are not short text.
const (
	// MaxAttachmentBytes bounds the attachments of one message together, before base64.
	MaxAttachmentBytes = 20 << 20
	// MaxAttachments bounds how many one message, or one tool's result, has.
	MaxAttachments = 100
	// MaxMessageBodyBytes takes the place of MaxBodyBytes for a request that sends a message.
	MaxMessageBodyBytes = 36 << 20
	// MaxUploadBytes bounds a file that a caller puts in a workspace. MaxFileBytes bounds one that a model writes.
	MaxUploadBytes = 32 << 20
)

// Attach returns the part that sends some bytes with a message. name may be empty.
func Attach(name, mimeType string, data []byte) Part {
	return Part{Type: BlobPart, Name: name, MIMEType: mimeType, Content: base64.StdEncoding.EncodeToString(data)}
}

// Content is the bytes of a file or of an attachment.
type Content struct {
	Data     []byte
	MIMEType string
	// Name is an attachment's, if it has one.
	Name string
	// Version is a file's. It changes with every write.
	Version string
}
