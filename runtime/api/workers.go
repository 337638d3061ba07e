package api

import (
	"cmp"
	"context"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/protocol"
)

// ServeWorker authorizes a worker, has accept open its socket, and offers its
// tools to the agents that the caller reaches until the socket or the token ends.
func (s *Scope) ServeWorker(ctx context.Context, accept func() (*websocket.Conn, error)) error {
	if err := s.require(ctx, protocol.Worker); err != nil {
		return err
	}
	if err := s.sync(ctx); err != nil {
		return err
	}
	hub := s.svc.workers
	if !hub.Accepting() {
		return protocol.Errorf(protocol.Unavailable, "this node takes no more workers now; connect to another")
	}
	vacate, err := s.svc.admission.TakeSocket(OrgOf(s, ""), cmp.Or(s.token.Key, s.grant.Principal))
	if err != nil {
		return err
	}
	defer vacate()
	conn, err := accept()
	if err != nil {
		return err
	}
	ctx, release := s.untilTokenEnds(ctx)
	defer release()
	if err := hub.Serve(ctx, conn, s.grant); err != nil {
		s.svc.log.Debug("a worker's socket ended", "principal", s.grant.Principal, "error", err)
	}
	return nil
}
