package api

import (
	"context"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Through returns the operations of a person who speaks through a channel.
func (svc *Service) Through(channel string, grant access.Grant) *Scope {
	return &Scope{svc: svc, grant: grant, source: "channels/" + channel}
}

// Public turns an error of the store or the cluster into one that a caller may see.
func (svc *Service) Public(ctx context.Context, err error) error { return svc.public(ctx, err) }

// Channels says how each channel stands, and which agent answers in each of its rooms.
func (s *Scope) Channels(ctx context.Context) ([]protocol.ChannelStatus, error) {
	if err := s.authorizeOn(ctx, protocol.Reader, protocol.Deployment); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.ChannelStatus, error) {
		statuses := s.svc.channelStatuses(v.Reader)
		for i := range statuses {
			status := &statuses[i]
			v.Rooms(rows.Channel(status.Name), func(id string, room rows.Room) bool {
				if v.Exists(room.Agent) && s.grant.Reaches(room.Agent.ID.Resource()) {
					status.Rooms = append(status.Rooms, protocol.Room{
						ID: id, Name: room.Name, Agent: protocol.Ref{ID: string(room.Agent.ID)}, Answers: room.Answers,
					})
				}
				return len(status.Rooms) < maxListed
			})
		}
		return statuses, nil
	})
}

// channelStatuses leaves the rooms out.
func (svc *Service) channelStatuses(r *rows.Reader) []protocol.ChannelStatus {
	statuses, channels := []protocol.ChannelStatus{}, svc.settings.Read(r).Channels
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		var health rows.ChannelHealth
		r.Load(rows.Channel(name).Health(), &health)
		status := protocol.ChannelStatus{
			Name: name, Type: channels[name].Type, Transport: "events", Workspace: health.Workspace,
			Problems: []string{}, Rooms: []protocol.Room{},
		}
		if health.Problem != "" {
			status.Problems = append(status.Problems, health.Problem)
		}
		if channels[name].AppToken != "" {
			status.Transport, status.Node = "socket", health.Node
			if health.SocketProblem != "" {
				status.Problems = append(status.Problems, health.SocketProblem)
			}
		}
		r.Scan(fsm.Prefix(rows.Channel(name).Inbox()), func(string, fsm.Row) bool {
			status.Waiting++
			return true
		})
		if status.Waiting >= rows.MaxInbox {
			status.Problems = append(status.Problems, "its inbox is full, so new messages are refused")
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (svc *Service) channelProblems() (problems []string) {
	for _, status := range svc.channelStatuses(rows.NewReader(svc.store)) {
		for _, problem := range status.Problems {
			problems = append(problems, status.Name+": "+problem)
		}
	}
	return problems
}

// workspaceIDs has the workspace of each channel that an agent is on offer in.
func (svc *Service) workspaceIDs(id protocol.AgentID, d offeredDefinition) map[string]string {
	ids, r := map[string]string{}, rows.NewReader(svc.store)
	for _, name := range d.Channels {
		if settings.HasChannel(d.settings.Settings, name, id) {
			var health rows.ChannelHealth
			r.Load(rows.Channel(name).Health(), &health)
			ids[name] = health.Workspace
		}
	}
	return ids
}
