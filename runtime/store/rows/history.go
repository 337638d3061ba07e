package rows

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

// KeptVersions is how many versions of a document are kept, the current one among them.
const KeptVersions = 20

// History is a document with its earlier versions. A version is copied only when it is replaced, so a document
// that never changes is stored once.
type History struct{ document, prefix string }

// DefinitionHistory is that of an agent's own definition.
func (a Agent) DefinitionHistory() History { return History{a.Definition(), a.Definition()} }

// SettingsHistory is that of Settings.
func SettingsHistory() History { return History{Settings, settingsHistory} }

// current holds the protocol.Saved of the document.
func (h History) current() string { return h.prefix + "m" }

// earlier holds a SavedVersion.
func (h History) earlier(version int) string { return h.prefix + "v" + number(uint64(version)) }

// SavedVersion is one version of a document.
type SavedVersion struct {
	protocol.Saved
	Document json.RawMessage `json:"document"`
}

// currentVersion has the number 0 if there is no document, and 1 for one from before versions were kept.
func (r *Reader) currentVersion(h History) (saved SavedVersion) {
	if row := r.Get(h.document); row.Revision != 0 {
		saved = SavedVersion{Saved: protocol.Saved{Version: 1}, Document: row.Value}
		r.Load(h.current(), &saved.Saved)
	}
	return saved
}

// RecordVersion notes that the command replaces a document with encoded. Saving the same again makes no version.
func (tx *Tx) RecordVersion(h History, encoded []byte, by string, at time.Time) {
	old := tx.currentVersion(h)
	if bytes.Equal(old.Document, encoded) {
		return
	}
	next := old.Version + 1
	if next > 1 {
		tx.Save(h.earlier(next-1), old)
	}
	if next > KeptVersions {
		tx.Delete(h.earlier(next - KeptVersions))
	}
	tx.Save(h.current(), protocol.Saved{Version: next, By: &protocol.Ref{ID: by}, At: at})
}

// Versions returns those that are kept, newest first.
func (r *Reader) Versions(h History) (versions []SavedVersion) {
	current := r.currentVersion(h)
	if current.Document == nil {
		return nil
	}
	r.Scan(fsm.Range{From: h.earlier(0), To: h.earlier(current.Version)}, func(key string, row fsm.Row) bool {
		var saved SavedVersion
		r.Decode(key, row, &saved)
		versions = append(versions, saved)
		return true
	})
	versions = append(versions, current)
	slices.Reverse(versions)
	return versions
}
