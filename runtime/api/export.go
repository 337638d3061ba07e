package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// These are far more than any cluster writes.
const (
	maxSummaryBytes = protocol.MaxMessageBytes
	maxNamesBytes   = 16 << 10
)

// Export writes an agent's archive, as of one moment. An error of to's is returned as it is.
func (s *Scope) Export(ctx context.Context, id protocol.AgentID, to io.Writer) error {
	if err := s.authorizeAtLevel2(ctx, protocol.Reader, protocol.Target{Agent: id}, "an export"); err != nil {
		return err
	}
	var agent rows.Agent
	audit := func(tx *rows.Tx) error {
		var created fsm.Position
		agent, created = tx.Agent(id)
		if created == 0 {
			return conversation.NoSuchAgent(id)
		}
		s.audit(tx, eventlog.Exported, eventlog.Act{Agent: &protocol.Ref{ID: string(id)}})
		return nil
	}
	return s.download(ctx, to, audit, s.svc.archiveOf(id.Org(), func(w *archive.Writer) {
		if !w.Rows.Exists(agent) { // it was forgotten just then
			w.Rows.Fail(conversation.NoSuchAgent(id))
		}
		w.Agent(agent)
	}))
}

// Import makes an agent from an archive, or changes nothing. If the archive holds several, which names the one to take.
func (s *Scope) Import(
	ctx context.Context, id, which protocol.AgentID, from io.Reader,
) (none protocol.Snapshot, err error) {
	main := protocol.Target{Agent: id}
	if err := s.authorizeAtLevel2(ctx, protocol.Definer, main, "an import"); err != nil {
		return none, err
	}
	if err := s.requireRoom(ctx, id); err != nil {
		return none, err
	}
	in := importing{copying: s.copyToNewAgent(ctx, main), which: which, seen: map[string]bool{}}
	defer in.close()
	if _, err := query(ctx, s, func(v view) (any, error) { return nil, in.checkFree(v.Reader) }); err != nil {
		return none, err
	}
	if err := archive.Read(from, protocol.MaxArchiveBytes, in.take); err != nil {
		return none, s.svc.public(ctx, err)
	}
	switch {
	case in.source == "" && which != "":
		return none, invalidField("from", "the archive does not hold the whole agent %q", which)
	case in.source == "":
		return none, invalidField("archive", "holds no whole agent")
	}
	if err := in.endConversation(); err != nil {
		return none, s.svc.public(ctx, err)
	}
	return in.finish(eventlog.Imported, nil)
}

// importing copies the members of one of an archive's agents.
type importing struct {
	*copying
	// which is the agent that was asked for, and source the one whose definition has come.
	which, source protocol.AgentID
	files         map[string]archive.File
	fileBytes     int
	seen          map[string]bool
	// current is nil while a conversation is being passed over.
	current *conversationCopy
}

func (in *importing) take(m archive.Member) error {
	if m.Kind == archive.Definition && !m.InConversation {
		return in.takeDefinition(m)
	}
	if m.Agent != in.source || in.source == "" {
		return nil
	}
	release, err := in.s.takeRoom(in.to.Agent.ID, m.Size)
	if err != nil {
		return err
	}
	defer release()
	switch {
	case !m.InConversation:
		return in.takeFiles(m)
	case m.Kind == archive.Opening:
		return archive.Each(m, func(opening archive.Conversation) error { return in.beginConversation(m, opening) })
	case in.current == nil:
		return nil
	case m.Conversation != in.current.id.Name:
		return m.Refuse("it is apart from the rest of its conversation")
	case m.Kind == archive.History:
		return archive.Each(m, in.current.addEntry)
	case m.Kind == archive.Runs:
		return archive.Each(m, in.current.addRun)
	case m.Kind == archive.Attachments:
		data, err := m.Bytes()
		if err != nil {
			return err
		}
		return in.current.addAttachment(data)
	}
	return nil
}

func (in *importing) takeDefinition(m archive.Member) error {
	if in.which != "" && m.Agent != in.which {
		return nil
	}
	return archive.Each(m, func(own json.RawMessage) error {
		if in.source != "" {
			return invalidField("from", "the archive holds %q and %q, so name the agent to take", in.source, m.Agent)
		}
		in.source, in.files = m.Agent, map[string]archive.File{}
		// A key from a later release must not be dropped in silence: it could be one that restricts the agent.
		decoder := json.NewDecoder(bytes.NewReader(own))
		decoder.DisallowUnknownFields()
		var d protocol.Definition
		if err := decoder.Decode(&d); err != nil {
			return m.Refuse(err)
		}
		return in.define(d)
	})
}

func (in *importing) takeFiles(m archive.Member) error {
	switch m.Kind {
	case archive.FileList:
		return archive.Each(m, func(file archive.File) error {
			if len(in.files) == protocol.MaxWorkspaceFiles || in.fileBytes > 0 {
				return m.Refuse("it lists too many files, or comes after them")
			}
			if err := cmp.Or(workspace.CheckPath(file.Path), checkNames(file.Whose)); err != nil {
				return m.Refuse(err)
			}
			in.files[file.Path] = archive.File{Path: file.Path, File: rows.File{
				Updated: file.Updated, Outside: file.Outside, Whose: file.Whose, Digest: fmt.Sprintf("%.64s", file.Digest),
			}}
			return nil
		})
	case archive.FileBytes:
		file, listed := in.files[m.Rest]
		delete(in.files, m.Rest)
		in.fileBytes += m.Size
		if !listed || in.fileBytes > protocol.MaxWorkspaceBytes {
			return m.Refuse("the file is not in the list, or does not fit in a workspace")
		}
		data, err := m.Bytes()
		if err != nil {
			return err
		}
		return in.addFile(file, data)
	}
	return nil
}

func (in *importing) beginConversation(m archive.Member, opening archive.Conversation) error {
	if err := in.endConversation(); err != nil {
		return err
	}
	if err := m.Validate(); err != nil {
		return m.Refuse(err)
	}
	if in.seen[m.Conversation] {
		return m.Refuse("the conversation comes twice")
	}
	in.seen[m.Conversation] = true
	if !opening.Began.Expires.IsZero() { // it was only ever for one request
		return nil
	}
	opening.Outside = true
	if began := &opening.Began; began.Parent != nil { // no call waits for it here, but it is still that owner's
		began.For, began.Parent = began.Whose(protocol.Target{Agent: in.to.Agent.ID}), nil
	}
	if err := checkOpening(opening); err != nil {
		return m.Refuse(err)
	}
	in.current = in.conversation(m.Conversation, opening)
	return nil
}

// checkOpening bounds what goes into the head, which every step rewrites, and the summary, which every prompt has.
func checkOpening(opening archive.Conversation) error {
	if len(opening.Summary) > maxSummaryBytes {
		return fmt.Errorf("its summary is %d bytes, and the limit is %d", len(opening.Summary), maxSummaryBytes)
	}
	began := opening.Began
	return checkNames(append([]string{began.Principal, began.Alone, opening.Sole}, began.For...))
}

// checkNames bounds a list of owners and principals.
func checkNames(names []string) error {
	if size := len(strings.Join(names, " ")); size > maxNamesBytes {
		return fmt.Errorf("the names of its people are %d bytes, and the limit is %d", size, maxNamesBytes)
	}
	return nil
}

func (in *importing) endConversation() error {
	ending := in.current
	in.current = nil
	if ending == nil {
		return nil
	}
	return ending.end()
}
