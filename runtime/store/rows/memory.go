package rows

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The queues of memory.
const (
	// Digests has a row for each turn of a conversation with memory, due when it would have gone quiet.
	Digests Queue = "md"
	// Indexing has the agents with files that are yet to be indexed or embedded.
	Indexing Queue = "mi"
)

// Index starts the index of the agent's files, which package index lays out.
func (a Agent) Index() string { return a.Prefix() + "fx" }

// DigestProgress is how much of a conversation has been digested.
type DigestProgress struct {
	// From is the first entry that no digest covers.
	From uint64 `json:"from"`
	// Lease is when the digest in flight, if any, is given up. It also names that digest.
	Lease int64 `json:"lease,omitempty"`
}

// Digested holds a DigestProgress.
func (c Conversation) Digested() string { return c.row("dg", "") }

// DigestAt asks for a digest at that time, unless the conversation has had more than that many messages by then.
func (c Conversation) DigestAt(at time.Time, admitted uint64) string {
	return Digests.At(at, c.Key()+"\x00"+strconv.FormatUint(admitted, 10))
}

// Personal is the folder of a workspace that has a folder for each sender's own files.
const Personal = ".personal/"

// PersonalFolder is where an account's own files are.
func PersonalFolder(account string) string { return Personal + Segment(account) + "/" }

// CutPersonal splits a path into its PersonalFolder, which is "" for a common file, and the rest.
func CutPersonal(path string) (folder, rest string) {
	below, personal := strings.CutPrefix(path, Personal)
	if !personal {
		return "", path
	}
	name, rest, _ := strings.Cut(below, "/")
	return Personal + name + "/", rest
}

// Segment makes a name one short segment of a path. No two names have the same.
func Segment(name string) string {
	const longest = 128
	escaped := strings.ReplaceAll(url.PathEscape(name), "%2F", ",")
	if len(escaped) <= longest && strings.Trim(escaped, ".") != "" {
		return escaped
	}
	sum := sha256.Sum256([]byte(name))
	return ";" + hex.EncodeToString(sum[:16])
}

// FolderAccount undoes PersonalFolder. It returns "" for a name that was too long to be kept in one.
func FolderAccount(folder string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(folder, Personal), "/")
	account, err := url.PathUnescape(strings.ReplaceAll(name, ",", "/"))
	if err != nil || PersonalFolder(account) != folder {
		return ""
	}
	return account
}
