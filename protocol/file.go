package protocol

import "time"

// The limits of an agent's workspace.
const (
	MaxFileBytes      = 1 << 20
	MaxWorkspaceBytes = 64 << 20
	MaxWorkspaceFiles = 10_000
)

// File is a file in an agent's workspace.
type File struct {
	Path      string    `json:"path" doc:"Its path, such as notes/today.md."`
	Size      int       `json:"size" doc:"Its length in bytes."`
	UpdatedAt time.Time `json:"updated_at" doc:"When it was last written."`
	Outside   bool      `json:"outside,omitempty" doc:"Whether a conversation that held outside content wrote it."`
	MIMEType  string    `json:"mime_type,omitempty" doc:"The type of its bytes, unless it is text of up to 1 MB."`
}

// Files is a page of a workspace.
type Files struct {
	Files []File  `json:"files" doc:"The files, in the order of their paths."`
	Next  *string `json:"next" doc:"The after of the next page, or null at the end."`
}
