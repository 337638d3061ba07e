// Package archive writes and reads agents as a tar file of JSON and plain bytes, for people and for other clusters.
//
//	wardrik.json                     a Manifest, always first
//	agents/ID/definition.json        the agent's own keys, unless only conversations of it are here
//	agents/ID/versions-N.jsonl       its kept definitions
//	agents/ID/follow-ups-N.jsonl     what it has scheduled for itself
//	agents/ID/files-N.jsonl          a File for each that follows
//	agents/ID/files/PATH             a file's bytes
//	agents/ID/main/, or agents/ID/conversations/NAME/
//	    conversation.json            a Conversation
//	    attachments/DIGEST           an attachment's bytes
//	    history-N.jsonl              each turn.Entry
//	    runs-N.jsonl                 each turn.Record, whose bounds count those entries from 0
//	    waiting-N.jsonl              the messages whose runs have not started
//	    events-N.jsonl               the events that retention has kept
//	SHA256                           the checksum, always last
//
// A tar header states its member's size, so a list is cut into numbered pieces and never held whole. IDs and names are
// percent-encoded. No secret, token or sign-in is ever written.
//
// It is internal to Wardrik and may change in any release.
package archive

import (
	"net/url"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// MediaType is an archive's.
const MediaType = "application/x-tar"

const (
	format = "wardrik-archive"
	// version rises with any change that an older reader would misread. It passes over members that it does not know.
	version = 1

	manifestName = "wardrik.json"
	checksumName = "SHA256"
	// uncheckedBytes is the end that the checksum does not cover: its own block, and the two that end a tar file.
	uncheckedBytes = 3 * 512

	// pieceBytes is where a piece of a list ends.
	pieceBytes = 1 << 20
	// maxMemberBytes is the largest file. No row or attachment is larger.
	maxMemberBytes = protocol.MaxUploadBytes
)

// Manifest says what an archive is.
type Manifest struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Cluster string    `json:"cluster"`
	Taken   time.Time `json:"taken"`
}

// File is a line of an agent's list of files.
type File struct {
	Path string `json:"path"`
	rows.File
}

// Conversation is what a conversation has beside its lists.
type Conversation struct {
	protocol.Target
	Began   turn.Began `json:"began,omitzero"`
	Outside bool       `json:"outside,omitempty"`
	// Sole is the account that sent all its messages, if one did.
	Sole string `json:"sole,omitempty"`
	// Summary stands for the first Summarized entries, in what the model is sent.
	Summary    string `json:"summary,omitempty"`
	Summarized uint64 `json:"summarized,omitempty"`
}

// Kind says what a member holds. It is the member's name within its folder, without a number or an ending.
type Kind string

// The kinds that an import reads.
const (
	Definition  Kind = "definition"
	FileList    Kind = "files"
	FileBytes   Kind = "files/"
	Opening     Kind = "conversation"
	Attachments Kind = "attachments/"
	History     Kind = "history"
	Runs        Kind = "runs"
)

func agentFolder(id protocol.AgentID) string { return "agents/" + escape(string(id)) + "/" }

func conversationFolder(target protocol.Target) string {
	if target.Conversation == "" {
		return agentFolder(target.Agent) + "main/"
	}
	return agentFolder(target.Agent) + "conversations/" + escape(target.Conversation) + "/"
}

// escape makes one segment of a path, which is never "." or "..".
func escape(name string) string {
	if rest, dotted := strings.CutPrefix(name, "."); dotted {
		return "%2E" + url.PathEscape(rest)
	}
	return url.PathEscape(name)
}
