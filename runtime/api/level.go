package api

import (
	"context"
	"errors"
	"slices"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// requireLevel refuses a feature until the cluster has the level that added it. It comes after authorization, since
// the refusal names nodes. feature starts a sentence, such as "an agent's memory".
func (s *Scope) requireLevel(ctx context.Context, level capability.Level, feature string) error {
	err := s.svc.node.RequireLevel(ctx, level)
	if tooLow, ok := errors.AsType[*cluster.LevelError](err); ok {
		return s.refuse(ctx, protocol.Errorf(protocol.UpgradeNeeded, "%s %v", feature, tooLow))
	}
	return s.svc.public(ctx, err)
}

// requireFieldLevels is requireLevel for each field of a request that has a level in its tag, and for any
// further uses that depend on more than one field.
func (s *Scope) requireFieldLevels(ctx context.Context, request any, further ...capability.Use) error {
	for _, use := range append(capability.Above(s.svc.node.Level(), request), further...) {
		if err := s.requireLevel(ctx, use.Level, use.Path+":"); err != nil {
			return err
		}
	}
	return nil
}

// requireDefinitionLevel is requireFieldLevels for a definition, whose model may be a new one unless Settings has it.
func (s *Scope) requireDefinitionLevel(ctx context.Context, d protocol.Definition) error {
	if s.svc.node.Level() >= capability.Newest {
		return nil
	}
	current, err := query(ctx, s, func(v view) (current protocol.Settings, _ error) {
		v.Load(rows.Settings, &current)
		return current, nil
	})
	if err != nil {
		return err
	}
	uses := []capability.Use{{Path: "model", Level: settings.ModelLevel(current, d.Model)}}
	_, selfIsServer := current.Servers[tool.Self]
	if slices.Contains(d.Tools, tool.All) || !selfIsServer && slices.Contains(tool.Sources(d.Tools), tool.Self) {
		uses = append(uses, capability.Use{Path: "tools", Level: capability.Level2})
	}
	return s.requireFieldLevels(ctx, d, uses...)
}
