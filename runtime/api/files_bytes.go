package api

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// GetFile returns the bytes of one of an agent's own files, with their type and version.
func (s *Scope) GetFile(ctx context.Context, id protocol.AgentID, path string) (protocol.Content, error) {
	return readAgent(ctx, s, protocol.Target{Agent: id}, func(v view, c rows.Conversation) (protocol.Content, error) {
		file, err := workspace.Stat(v.Reader, c.Agent, path)
		if err != nil {
			return protocol.Content{}, err
		}
		release, err := s.takeRoom(id, file.Size)
		if err != nil {
			return protocol.Content{}, err
		}
		defer release()
		data, err := workspace.ReadBytes(ctx, s.svc.blobs, v.Reader, c.Agent, path, file)
		version := versionOf(v.Get(c.Agent.File(path)).Revision)
		return protocol.Content{Data: data, MIMEType: workspace.TypeOf(file), Version: version}, err
	})
}

// PutFile creates or replaces a file with any bytes. Unless ifVersion is empty, the file must still be at it, or
// exist if it is "*". A definer vouches for the bytes, which are not outside content.
func (s *Scope) PutFile(
	ctx context.Context, id protocol.AgentID, path string, data []byte, ifVersion string,
) (version string, err error) {
	if err := s.requireRoomForFile(ctx, id); err != nil {
		return "", err
	}
	write := func(tx *rows.Tx, agent rows.Agent) error {
		return workspace.Write(tx, agent, path, string(data), false)
	}
	asReleased := s.svc.node.Level() < capability.Level2 && workspace.IsShortText(data)
	if !asReleased && !workspace.FitsRow(data) {
		upload, err := s.stageFile(ctx, id, path, data, ifVersion)
		if err != nil {
			return "", err
		}
		defer s.svc.blobs.Discard(ctx, upload.Staged)
		write = upload.Write
	}
	position, err := s.changeFile(ctx, id, func(tx *rows.Tx, agent rows.Agent) error {
		if err := cmp.Or(s.svc.checkDiskSpace(), checkFileVersion(&tx.Reader, agent, path, ifVersion)); err != nil {
			return err
		}
		return write(tx, agent)
	})
	return versionOf(position), err
}

// stageFile first refuses whatever the write itself would, so that no bytes are stored in vain.
func (s *Scope) stageFile(
	ctx context.Context, id protocol.AgentID, path string, data []byte, ifVersion string,
) (upload workspace.Upload, err error) {
	target := protocol.Target{Agent: id}
	if err := s.authorize(ctx, protocol.Definer, target); err != nil {
		return upload, err
	}
	if err := s.requireLevel(ctx, capability.Level2, "a file that is not text of up to 1 MB"); err != nil {
		return upload, err
	}
	agent, err := queryAgent(ctx, s, target, func(v view, c rows.Conversation) (rows.Agent, error) {
		return c.Agent, cmp.Or(s.svc.checkDiskSpace(), workspace.CheckUpload(v.Reader, c.Agent, path, len(data)),
			checkFileVersion(v.Reader, c.Agent, path, ifVersion))
	})
	if err != nil {
		return upload, err
	}
	upload, err = workspace.Stage(ctx, s.svc.blobs, agent, path, data)
	return upload, s.svc.public(ctx, err)
}

// DeleteFileAt is DeleteFile for a file that must still be at a version, unless that is empty.
func (s *Scope) DeleteFileAt(ctx context.Context, id protocol.AgentID, path, ifVersion string) error {
	_, err := s.changeFile(ctx, id, func(tx *rows.Tx, agent rows.Agent) error {
		if err := checkFileVersion(&tx.Reader, agent, path, ifVersion); err != nil {
			return err
		}
		return unlessNotFound(workspace.Delete(tx, agent, path))
	})
	return err
}

func checkFileVersion(r *rows.Reader, agent rows.Agent, path, ifVersion string) error {
	if ifVersion == "" {
		return nil
	}
	revision := r.Get(agent.File(path)).Revision
	if revision == 0 || ifVersion != "*" && ifVersion != versionOf(revision) {
		return protocol.Errorf(protocol.Conflict, "the file has changed or gone since that version; read it again")
	}
	return nil
}
