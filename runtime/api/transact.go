package api

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// transact commits what build writes, provided that what it read still holds and
// the caller's token still stands. If build refuses, only its reads are checked:
// so a refusal is never decided on an old replica either.
func (s *Scope) transact(ctx context.Context, build func(tx *rows.Tx) error) (fsm.Position, error) {
	position, err := store.Commit(ctx, sharedLog{s.svc.node, s.svc.admission}, store.Transaction{
		Guards:     []store.Guard{{Check: s.token, Err: conversation.Revoked()}},
		Build:      build,
		OnConflict: s.checkToken,
	})
	return position, s.svc.public(ctx, err)
}

// audit records, in tx, what the caller does by it.
func (s *Scope) audit(tx *rows.Tx, kind protocol.EventType, act eventlog.Act) {
	s.auditAs(tx, []protocol.EventType{kind}, act)
}

// auditAs is audit for an act that is of several kinds.
func (s *Scope) auditAs(tx *rows.Tx, kinds []protocol.EventType, act eventlog.Act) {
	by := eventlog.ActBy(s.grant.Principal, s.token)
	act.By, act.With = by.By, by.With
	eventlog.AppendActAs(tx, wall.Now(), kinds, act)
}

// view is a consistent reading of the replica, and of the rows that have gone cold.
type view struct {
	*rows.Reader
	position fsm.Position
}

// peek reads the replica as it is.
func peek[T any](svc *Service, read func(view) (T, error)) (T, error) {
	snapshot := svc.store.View()
	defer snapshot.Close()
	return readAt(snapshot.Position(), cold.Through(svc.ctx, svc.blobs, snapshot), read)
}

func readAt[T any](position fsm.Position, from fsm.Reader, read func(view) (T, error)) (T, error) {
	v := view{Reader: rows.NewReader(from), position: position}
	result, err := read(v)
	if v.Err() != nil {
		err = v.Err()
	}
	return result, err
}

// query reads everything that was acknowledged before it began.
func query[T any](ctx context.Context, s *Scope, read func(view) (T, error)) (T, error) {
	return queryFor(ctx, s, OrgOf(s, ""), read)
}

// queryFor is query on that org's share of the cores.
func queryFor[T any](ctx context.Context, s *Scope, org string, read func(view) (T, error)) (result T, err error) {
	if err := s.sync(ctx); err != nil {
		return result, err
	}
	snapshot := s.svc.store.View()
	defer snapshot.Close()
	paced, done := s.svc.admission.PaceRows(ctx, org, cold.Through(s.svc.ctx, s.svc.blobs, snapshot))
	defer done()
	result, err = readAt(snapshot.Position(), paced, read)
	return result, s.svc.public(ctx, err)
}

// queryAgent is query, for a caller who has been authorized, on a conversation of a defined agent.
func queryAgent[T any](
	ctx context.Context, s *Scope, target protocol.Target, read func(view, rows.Conversation) (T, error),
) (T, error) {
	return queryFor(ctx, s, OrgOf(s, target.Agent), func(v view) (result T, err error) {
		agent, created := v.Agent(target.Agent)
		if created == 0 {
			return result, conversation.NoSuchAgent(target.Agent)
		}
		return read(v, agent.Conversation(target.Conversation))
	})
}

// readAgent is queryAgent for a reader.
func readAgent[T any](
	ctx context.Context, s *Scope, target protocol.Target, read func(view, rows.Conversation) (T, error),
) (result T, err error) {
	if err := s.authorize(ctx, protocol.Reader, target); err != nil {
		return result, err
	}
	return queryAgent(ctx, s, target, read)
}

// route has a conversation's owner carry out what the caller has been authorized for.
func (s *Scope) route(
	ctx context.Context, target protocol.Target, request conversation.Request,
) (conversation.Response, error) {
	request.Principal, request.Token = s.grant.Principal, s.token
	response, err := s.svc.host.Route(ctx, target, request)
	if protocol.TypeOf(err) == protocol.NotFound {
		// The search ended on a barrier, so the replica knows of a revocation too.
		if revoked := s.checkToken(); revoked != nil {
			err = revoked
		}
	}
	return response, s.svc.public(ctx, err)
}

// command is route after authorization.
func (s *Scope) command(
	ctx context.Context, role protocol.Role, target protocol.Target, request conversation.Request,
) (conversation.Response, error) {
	if err := s.authorize(ctx, role, target); err != nil {
		return conversation.Response{}, err
	}
	return s.route(ctx, target, request)
}
