package tool

import "fmt"

// File is an image or a document in a tool's result.
type File struct {
	Name     string `json:"name,omitempty"`
	MIMEType string `json:"mime_type"`
	Data     []byte `json:"data"`
}

// NotShown is how a result's text speaks of bytes. Whoever attaches them changes those words.
func NotShown(size int) string { return fmt.Sprintf("%d bytes not shown", size) }
