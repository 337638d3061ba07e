package api

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// Telemetry is where the node counts and traces what it does.
func (svc *Service) Telemetry() *telemetry.Telemetry { return svc.telemetry }

// Metrics returns the handler of this node's metrics.
func (s *Scope) Metrics(ctx context.Context) (http.Handler, error) {
	return s.svc.telemetry.Handler(), s.authorizeInspection(ctx, protocol.Reader)
}

// MayProfile returns nil if the caller may profile this node's process.
func (s *Scope) MayProfile(ctx context.Context) error {
	return s.authorizeInspection(ctx, protocol.Owner)
}

// authorizeInspection judges the token by the replica alone while the node has
// no quorum, because that is when an operator most needs to see inside it.
func (s *Scope) authorizeInspection(ctx context.Context, role protocol.Role) error {
	if err := s.authorizeOn(ctx, role, protocol.Deployment); err != nil {
		return err
	}
	if s.token.Key != "" && s.svc.node.InTouch() {
		if err := s.sync(ctx); protocol.TypeOf(err) != protocol.Unavailable {
			return err
		}
	}
	return s.svc.public(ctx, s.checkToken())
}

func (svc *Service) figures(version string) telemetry.Figures {
	awake, all := svc.host.OwnCensus(), rows.NewReader(svc.store).Counts(rows.AllCounts)
	return telemetry.Figures{
		Stats: svc.node.Stats(), Version: version, Ready: svc.Readiness().Ready,
		Running: awake.Running, Idle: awake.Idle, Parked: awake.Parked,
		AllConversations: all.Conversations, AllParked: all.Parked,
	}
}
