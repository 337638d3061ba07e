package api

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/diagnosis"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// censusPatience is how long a member has to count its agents. One that takes longer is about to lose them.
const censusPatience = 2 * time.Second

// Nodes lists the cluster's members, and counts its conversations.
func (s *Scope) Nodes(ctx context.Context) (protocol.Nodes, error) {
	if err := s.authorizeOn(ctx, protocol.Reader, protocol.Deployment); err != nil {
		return protocol.Nodes{}, err
	}
	counts, err := query(ctx, s, func(v view) (rows.Counts, error) { return v.Counts(rows.AllCounts), nil })
	if err != nil {
		return protocol.Nodes{}, err
	}
	survey, err := s.svc.node.Survey(ctx)
	if err != nil {
		return protocol.Nodes{}, s.svc.public(ctx, err)
	}
	nodes := protocol.Nodes{
		Leader: survey.Leader, FailuresTolerated: survey.FailuresTolerated, Parked: int(counts.Parked),
	}
	nodes.Level, nodes.HeldBackBy = int(s.svc.node.Level()), s.svc.node.Roster().HoldingBack()
	census := s.svc.census(ctx, survey.Members)
	nodes.MissingTools = s.missingTools(ctx, census)
	nodes.ChannelProblems = s.svc.channelProblems()
	for i, member := range survey.Members {
		awake := census[i]
		nodes.Running += awake.Running
		nodes.Idle += awake.Idle
		nodes.Nodes = append(nodes.Nodes, protocol.Node{
			Name: member.Name, Agents: awake.Running + awake.Idle + awake.Parked, Status: string(member.Status),
			Role: string(member.Role),
			HTTP: member.HTTP, RPC: member.RPC, Version: member.Version, AppliedIndex: member.AppliedIndex,
			Lag:      member.Lag,
			FreeDisk: member.FreeDisk, LowOnDisk: member.LowOnDisk, CommandVersion: member.CommandVersion,
			KeyIDs: member.KeyIDs, Damaged: member.Damaged,
			Level: member.CommandVersion,
		})
		if member.Name == survey.Leader {
			nodes.SealedByOlderKey, err = peek(s.svc, func(v view) (int, error) {
				return countSealedByOthers(v.Reader, member.KeyIDs[0]), nil
			})
		}
	}
	if err == nil {
		_, err = peek(s.svc, func(v view) (struct{}, error) {
			s.addQuarantines(v, &nodes)
			return struct{}{}, nil
		})
	}
	if err == nil {
		nodes.Unattributed, err = s.unattributed(ctx)
	}
	nodes.Asleep = max(int(counts.Conversations)-nodes.Running-nodes.Idle-nodes.Parked, 0)
	found := diagnosis.Of(nodes)
	nodes.Problems, nodes.Notes = found.Problems, found.Notes
	return nodes, s.svc.public(ctx, err)
}

func (svc *Service) census(ctx context.Context, reports []cluster.MemberReport) []conversation.Census {
	members := make([]cluster.Member, len(reports))
	for i, report := range reports {
		members[i] = report.Member
	}
	return askEach(ctx, members, svc.host.Census)
}

// Drain has a node hand its agents to the others, and take none until Undrain.
func (s *Scope) Drain(ctx context.Context, node string) error {
	return s.changeMember(ctx, node, eventlog.Drained, func() error { return s.svc.node.SetDraining(ctx, node, true) })
}

// Undrain lets a node take agents again.
func (s *Scope) Undrain(ctx context.Context, node string) error {
	return s.changeMember(ctx, node, eventlog.Undrained, func() error {
		return s.svc.node.SetDraining(ctx, node, false)
	})
}

// RemoveNode takes a member out of the cluster for good, unless that would cost the quorum.
func (s *Scope) RemoveNode(ctx context.Context, node string) error {
	return s.changeMember(ctx, node, eventlog.Removed, func() error { return s.svc.node.Remove(ctx, node) })
}

func (s *Scope) changeMember(ctx context.Context, node string, kind protocol.EventType, change func() error) error {
	if err := s.authorizeOperator(ctx); err != nil {
		return err
	}
	if err := s.sync(ctx); err != nil {
		return err
	}
	switch err := change(); {
	case errors.Is(err, cluster.ErrUnknownMember):
		return protocol.Errorf(protocol.NotFound, "the cluster has no node %.255q", node)
	case errors.Is(err, cluster.ErrWouldLoseQuorum):
		return protocol.Errorf(protocol.Conflict, "%v", err)
	case err != nil:
		return s.svc.public(ctx, err)
	}
	// The change has been made, whatever becomes of its record: a node that removes itself cannot write one.
	if _, err := s.transact(ctx, func(tx *rows.Tx) error {
		s.audit(tx, kind, eventlog.Act{Node: node})
		return nil
	}); err != nil {
		s.svc.log.Warn("could not add to the audit log", "act", kind, "node", node, "by", s.grant.Principal, "error",
			err)
	}
	return nil
}

// countSealedByOthers counts the rows that some other key than this one has sealed.
func countSealedByOthers(r *rows.Reader, keyID string) (count int) {
	for _, prefix := range rows.SealedPrefixes() {
		r.Scan(fsm.Prefix(prefix), func(_ string, row fsm.Row) bool {
			if vault.KeyID(row.Value) != keyID {
				count++
			}
			return true
		})
	}
	return count
}
