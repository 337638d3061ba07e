package rows

import "time"

// File holds a File. With no path it is the prefix of the agent's files.
func (a Agent) File(path string) string { return a.Prefix() + "fi" + path }

// FileText holds a file's text, apart from its File so that a listing reads none.
func (a Agent) FileText(path string) string { return a.Prefix() + "ft" + path }

// FileUsage holds the counters of the workspace's bytes and files.
func (a Agent) FileUsage() string { return a.Prefix() + "fu" }

// Mounts holds a Mount by name, for each that the agent's definition has.
func (a Agent) Mounts() string { return a.Prefix() + "fm" }

// File is what is known of a file beside its text.
type File struct {
	Size    int       `json:"size"`
	Updated time.Time `json:"updated"`
	Outside bool      `json:"outside,omitempty"`
	// Digest names the FileBlob that has the bytes, unless FileText does. MIMEType is then their type.
	Digest   string `json:"digest,omitempty"`
	MIMEType string `json:"mime_type,omitempty"`
	// Whose names those whose erasure takes the file, beside its agent's owner: see Head.Whose.
	Whose []string `json:"whose,omitempty"`
}

// Mount is one life of another agent, whose files a definer who could reach it shared.
type Mount struct {
	Agent    Agent `json:"agent"`
	Writable bool  `json:"writable,omitempty"`
}
