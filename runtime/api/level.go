package api

import (
	"context"
	"errors"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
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

// requireFieldLevels is requireLevel for each field of a request that has a level in its tag.
func (s *Scope) requireFieldLevels(ctx context.Context, request any) error {
	for _, use := range capability.Above(s.svc.node.Level(), request) {
		if err := s.requireLevel(ctx, use.Level, use.Path+":"); err != nil {
			return err
		}
	}
	return nil
}
