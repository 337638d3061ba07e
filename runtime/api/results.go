package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

// Finish gives a deferred call its result, and lets its run go on.
func (s *Scope) Finish(ctx context.Context, target protocol.Target, call string, result protocol.CallResult) error {
	if err := cmp.Or(s.authorize(ctx, protocol.Worker, target), protocol.ValidateName("call", call)); err != nil {
		return err
	}
	outcome, err := session.Posted(result)
	if err != nil {
		return err
	}
	if err := s.requireLevel(ctx, capability.Level2, "a deferred result"); err != nil {
		return err
	}
	encoded, _ := json.Marshal(outcome) // it always encodes
	digest := sha256.Sum256(encoded)
	request := conversation.Request{Op: conversation.Finish, Call: call}
	if len(outcome.Files) > 0 {
		id, err := queryAgent(ctx, s, target, func(_ view, c rows.Conversation) (rows.Conversation, error) {
			return c, nil
		})
		if err != nil {
			return err
		}
		request.Blobs = conversation.StageFiles(ctx, s.svc.node, s.svc.blobs, s.svc.log, id, &outcome)
		defer s.svc.blobs.Discard(ctx, request.Blobs...)
	}
	posted := conversation.CallResult{
		Outcome: outcome, Digest: base64.RawURLEncoding.EncodeToString(digest[:15]),
		Attachments: outcome.Attachments, ByOwner: s.grant.Has(protocol.Owner),
	}
	request.Result = &posted
	_, err = s.route(ctx, target, request)
	if kind := protocol.TypeOf(err); kind != protocol.Conflict && kind != protocol.Forbidden {
		return err
	}
	// Until the deferral is committed, only the node with the worker's socket knows who got the call.
	vouched := posted
	vouched.Receivers = s.svc.workers.Receivers(ctx, call)
	if len(vouched.Receivers) > 0 {
		request.Result = &vouched
		_, err = s.route(ctx, target, request)
	}
	return err
}

// missingTools lists those of the agents that the nodes name which the caller may read, and which still lack a tool.
func (s *Scope) missingTools(ctx context.Context, census []conversation.Census) (lacking []protocol.MissingTools) {
	ctx, cancel := context.WithTimeout(ctx, censusPatience)
	defer cancel()
	var agents []protocol.AgentID
	for _, node := range census {
		agents = append(agents, node.Lacking...)
	}
	slices.Sort(agents)
	for _, agent := range slices.Compact(agents) {
		if !s.grant.Reaches(agent.Resource()) {
			continue
		}
		found, err := s.readDefinition(ctx, agent)
		if err == nil && len(found.tools.Missing) > 0 {
			lacking = append(lacking, protocol.MissingTools{Agent: agent, Patterns: found.tools.Missing})
		}
	}
	return lacking
}
