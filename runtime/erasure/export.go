package erasure

import (
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Export adds to an archive what an erasure would remove, and the owner's own words in the conversations that it would
// leave. Of an agent that the caller does not reach it gives only what was said, as a chatter sees it.
func Export(w *archive.Writer, owner Owner, reaches func(resource string) bool) {
	exportRecords(w, owner)
	r, excerpts := w.Rows, 0
	r.Agents(fsm.Prefix(rows.Agents), func(agent rows.Agent) bool {
		if owner.Has(agent.ID.Owner()) {
			w.Agent(agent)
			return true
		}
		reached := reaches(agent.ID.Resource())
		if reached {
			w.Files(agent, func(file rows.File) bool { return owner.HasAny(file.Whose) })
		}
		r.Heads(agent, fsm.Prefix(agent.Heads()), func(c rows.Conversation, head rows.Head) bool {
			switch stake := owner.StakeIn(r, c, head); {
			case stake == Whole && reached:
				w.Conversation(c)
			case stake != None:
				excerpts++
				answers := stake == Whole && head.Began.Parent == nil && len(head.Began.For) == 0
				exportExcerpt(w, fmt.Sprintf("elsewhere/%06d/", excerpts), owner, c, answers)
			}
			return true
		})
		return true
	})
}

// HasExport reports whether Export would find anything. It stops at the first thing.
func HasExport(r *rows.Reader, owner Owner) (found bool) {
	r.SecretNames(string(owner), func(_, _ string) { found = true })
	r.Scan(fsm.Prefix(rows.Templates+string(owner)+"/"), func(string, fsm.Row) bool {
		found = true
		return false
	})
	r.Scan(fsm.Prefix(rows.Tokens), func(key string, row fsm.Row) bool {
		var token rows.Token
		r.Decode(key, row, &token)
		found = found || owner.Has(token.Principal.ID)
		return !found
	})
	theirs := func(file archive.File) bool { return owner.HasAny(file.Whose) }
	// Their own agents come first, which spares most exports a second walk through everyone's.
	for _, agents := range []string{rows.Agents + string(owner) + "/", rows.Agents} {
		r.Agents(fsm.Prefix(agents), func(agent rows.Agent) bool {
			found = found || owner.Has(agent.ID.Owner()) || slices.ContainsFunc(archive.ListFiles(r, agent), theirs)
			r.Heads(agent, fsm.Prefix(agent.Heads()), func(c rows.Conversation, head rows.Head) bool {
				found = found || owner.StakeIn(r, c, head) != None
				return !found
			})
			return !found
		})
	}
	return found
}

// exportRecords gives no secret's value, and no token's.
func exportRecords(w *archive.Writer, owner Owner) {
	r, name := w.Rows, string(owner)
	w.JSON("owner.json", map[string]string{"owner": name})
	w.List("tokens", func(add func(any)) {
		r.Scan(fsm.Prefix(rows.Tokens), func(key string, row fsm.Row) bool {
			var token rows.Token
			r.Decode(key, row, &token)
			if owner.Has(token.Principal.ID) {
				add(token.Token)
			}
			return true
		})
	})
	w.List("secrets", func(add func(any)) {
		r.SecretNames(name, func(owner, name string) { add(map[string]string{"owner": owner, "name": name}) })
	})
	w.List("templates", func(add func(any)) {
		r.Scan(fsm.Prefix(rows.Templates+name+"/"), func(key string, _ fsm.Row) bool {
			id := protocol.TemplateID(key[len(rows.Templates):])
			r.Scan(fsm.Prefix(rows.TemplateVersions(id)), func(key string, row fsm.Row) bool {
				saved := templateVersion{Template: id}
				r.Decode(key, row, &saved.DefinitionVersion)
				add(saved)
				return true
			})
			return true
		})
	})
}

type templateVersion struct {
	Template protocol.TemplateID `json:"template"`
	protocol.DefinitionVersion
}

// said is a line of an excerpt.
type said struct {
	protocol.Target
	Role        model.Role         `json:"role"`
	Sender      string             `json:"sender,omitempty"`
	At          time.Time          `json:"at,omitzero"`
	Text        string             `json:"text"`
	Attachments []model.Attachment `json:"attachments,omitempty"`
}

// exportExcerpt adds the owner's messages with their attachments and, if answers is set, the text of the agent's.
func exportExcerpt(w *archive.Writer, folder string, owner Owner, c rows.Conversation, answers bool) {
	r, digests := w.Rows, map[string]bool{}
	w.List(folder+"messages", func(add func(any)) {
		r.Scan(fsm.Prefix(c.Series(rows.HistorySeries)), func(key string, row fsm.Row) bool {
			var entry turn.Entry
			r.Decode(key, row, &entry)
			theirs := entry.Role == model.User && owner.Has(entry.Sender)
			if !theirs && (entry.Role != model.Assistant || !answers) {
				return true
			}
			line := said{Target: c.Target(), Role: entry.Role, Sender: entry.Sender, At: entry.At}
			for _, part := range entry.Parts {
				if part.Kind == model.Text {
					line.Text += part.Text
				} else if theirs && part.Attachment != nil {
					line.Attachments = append(line.Attachments, *part.Attachment)
					digests[part.Attachment.Digest] = true
				}
			}
			if line.Text != "" || line.Attachments != nil {
				add(line)
			}
			return true
		})
	})
	for digest := range digests {
		w.Blob(folder+"attachments/"+digest, c.Attachment(digest))
	}
}
