package api

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxEditAttempts bounds how often an edit is made afresh because someone else saved first.
const maxEditAttempts = 64

var errDefinitionChanged = protocol.Errorf(protocol.Conflict,
	"the definition has changed since that ETag; read it again")

// EditDefinition is DefineIf for what edit makes of the JSON of an agent's own definition. If someone else saves
// first, edit runs again on their version, so neither change is lost.
func (s *Scope) EditDefinition(
	ctx context.Context, agent protocol.AgentID, etag string, edit func(stored []byte) (protocol.Definition, error),
) (protocol.Snapshot, error) {
	main := protocol.Target{Agent: agent}
	if err := s.authorize(ctx, protocol.Definer, main); err != nil {
		return protocol.Snapshot{}, err
	}
	for range maxEditAttempts {
		stored, err := queryAgent(ctx, s, main, func(v view, c rows.Conversation) (fsm.Row, error) {
			return v.Get(c.Agent.Definition()), nil
		})
		if err != nil {
			return protocol.Snapshot{}, err
		}
		if etag != "" && etag != versionOf(stored.Revision) {
			return protocol.Snapshot{}, errDefinitionChanged
		}
		edited, err := edit(stored.Value)
		if err != nil {
			return protocol.Snapshot{}, s.svc.public(ctx, err)
		}
		snapshot, err := s.DefineIf(ctx, agent, edited, versionOf(stored.Revision))
		if !errors.Is(err, errDefinitionChanged) {
			return snapshot, err
		}
	}
	return protocol.Snapshot{}, s.svc.public(ctx, store.ErrContended)
}

// replace writes a document, and keeps the version that it replaces.
func (s *Scope) replace(tx *rows.Tx, key string, history rows.History, encoded []byte) {
	if s.svc.node.Level() >= capability.Level2 {
		tx.RecordVersion(history, encoded, s.grant.Principal, savedAt())
	}
	tx.Put(key, encoded)
}

// DefinitionVersions returns the last versions of an agent's own definition, newest first.
func (s *Scope) DefinitionVersions(ctx context.Context, agent protocol.AgentID) ([]protocol.DefinitionVersion, error) {
	return readAgent(ctx, s, protocol.Target{Agent: agent},
		func(v view, c rows.Conversation) ([]protocol.DefinitionVersion, error) {
			saved := v.Versions(c.Agent.DefinitionHistory())
			versions := make([]protocol.DefinitionVersion, len(saved))
			for i := range saved {
				versions[i].Saved = saved[i].Saved
				v.Fail(json.Unmarshal(saved[i].Document, &versions[i].Definition))
			}
			return versions, nil
		})
}

// SettingsVersions returns the last versions of Settings, newest first. Version 0 is a new cluster's empty one.
func (s *Scope) SettingsVersions(ctx context.Context) ([]protocol.SettingsVersion, error) {
	if err := s.authorizeOperator(ctx); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.SettingsVersion, error) {
		saved := v.Versions(rows.SettingsHistory())
		versions := make([]protocol.SettingsVersion, len(saved))
		for i := range saved {
			versions[i].Saved = saved[i].Saved
			v.Fail(json.Unmarshal(saved[i].Document, &versions[i].Settings))
		}
		// A first version with no author is from before versions were kept, and may have followed others.
		if n := len(saved); n > 0 && n < rows.KeptVersions && saved[n-1].Version == 1 && saved[n-1].By != nil {
			versions = append(versions, protocol.SettingsVersion{})
		}
		return versions, nil
	})
}
