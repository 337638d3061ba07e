package api

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Files lists an agent's own files: all of them, unless the page has a limit.
func (s *Scope) Files(ctx context.Context, id protocol.AgentID, page protocol.Page) (protocol.Files, error) {
	return readAgent(ctx, s, protocol.Target{Agent: id}, func(v view, c rows.Conversation) (protocol.Files, error) {
		found := protocol.Files{Files: []protocol.File{}}
		after, err := base64.RawURLEncoding.DecodeString(page.After)
		switch {
		case err != nil:
			return found, protocol.Errorf(protocol.InvalidRequest, "after: must be the next of an earlier page")
		case page.Limit < 0 || page.Limit > protocol.MaxPageSize:
			return found, protocol.Errorf(protocol.InvalidRequest, "limit: must be from 1 to %d", protocol.MaxPageSize)
		}
		limit := cmp.Or(page.Limit, protocol.MaxWorkspaceFiles)
		workspace.List(v.Reader, c.Agent, "", string(after), func(file protocol.File) bool {
			if len(found.Files) == limit {
				found.Next = new(base64.RawURLEncoding.EncodeToString([]byte(found.Files[limit-1].Path)))
				return false
			}
			found.Files = append(found.Files, file)
			return true
		})
		return found, nil
	})
}

// ReadFile returns the text of one of an agent's own files.
func (s *Scope) ReadFile(ctx context.Context, id protocol.AgentID, path string) (string, error) {
	content, err := s.GetFile(ctx, id, path)
	return string(content.Data), err
}

// WriteFile creates or replaces a file of short text. A definer vouches for its text, which is not outside content.
func (s *Scope) WriteFile(ctx context.Context, id protocol.AgentID, path, text string) error {
	if err := s.requireRoomForFile(ctx, id); err != nil {
		return err
	}
	_, err := s.changeFile(ctx, id, func(tx *rows.Tx, agent rows.Agent) error {
		return cmp.Or(s.svc.checkDiskSpace(), workspace.Write(tx, agent, path, text, false))
	})
	return err
}

// DeleteFile removes a file. One that is not there is already as asked.
func (s *Scope) DeleteFile(ctx context.Context, id protocol.AgentID, path string) error {
	return s.DeleteFileAt(ctx, id, path, "")
}

func (s *Scope) changeFile(
	ctx context.Context, id protocol.AgentID, change func(*rows.Tx, rows.Agent) error,
) (fsm.Position, error) {
	if err := s.authorize(ctx, protocol.Definer, protocol.Target{Agent: id}); err != nil {
		return 0, err
	}
	leave, err := s.svc.fileWriters.Enter(ctx, id)
	if err != nil {
		return 0, err
	}
	defer leave()
	return s.transact(ctx, func(tx *rows.Tx) error {
		agent, created := tx.Agent(id)
		if created == 0 {
			return conversation.NoSuchAgent(id)
		}
		return change(tx, agent)
	})
}

// bindMounts is for a caller who has the role of definer, and so has it on every agent within reach.
func (s *Scope) bindMounts(tx *rows.Tx, agent rows.Agent, d protocol.Definition) error {
	return workspace.Bind(tx, agent, d.Workspace, func(other protocol.AgentID) bool {
		return s.grant.Reaches(other.Resource())
	})
}

// workspacesOf returns what an agent's tools may do to whose files, and the mounts that no longer work.
func workspacesOf(v view, agent rows.Agent, d protocol.Definition) (modes map[protocol.AgentID]string, lost []string) {
	modes, lost = workspace.Mounted(v.Reader, agent)
	if workspace.UsedBy(d) {
		modes[agent.ID] = "write"
	}
	return modes, lost
}
