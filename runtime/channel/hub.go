package channel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/secrets"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// ackWithin leaves room inside the three seconds that Slack allows.
	ackWithin       = 2500 * time.Millisecond
	maxRequestBytes = 1 << 20
	// inputLife is how long an input is recognised, tried, or held for a room's binding.
	inputLife = time.Hour
)

// Hub is one node's part in all channels.
type Hub struct {
	Node     *cluster.Node
	API      *api.Service
	Router   *routing.Router
	Settings *config.Cache
	Secrets  secrets.Opener
	// Services has one for each type of channel.
	Services map[string]Open
	Log      *slog.Logger
}

// link is one channel, under one version of its Settings and secrets.
type link struct {
	*Hub
	name   rows.Channel
	config protocol.Channel
	// service is nil if broken says why.
	service Service
	broken  error
	// doubt asks for the token to be checked now.
	doubt chan struct{}
}

func (h *Hub) link(r *rows.Reader, name string, channel protocol.Channel) *link {
	l := &link{Hub: h, name: rows.Channel(name), config: channel, doubt: make(chan struct{}, 1)}
	for _, field := range []*string{&l.config.Token, &l.config.SigningSecret, &l.config.AppToken} {
		value, err := settings.Expand(*field, h.Secrets.DeploymentSecrets(r))
		if err != nil {
			l.broken = err
			return l
		}
		*field = value
	}
	if open := h.Services[channel.Type]; open != nil {
		l.service = open(l.config)
	} else {
		l.broken = fmt.Errorf("this release has no channels of the type %q", channel.Type)
	}
	return l
}

func (h *Hub) reader() *rows.Reader { return rows.NewReader(h.Node.Store()) }

// commit returns once the replica shows what build wrote.
func (h *Hub) commit(ctx context.Context, build func(*rows.Tx) error) error {
	_, err := h.commitAt(ctx, build)
	return err
}

func (h *Hub) commitAt(ctx context.Context, build func(*rows.Tx) error) (fsm.Position, error) {
	return store.Commit(ctx, h.Node, store.Transaction{Build: build, SkipIfNoWrites: true, Await: true})
}

// self is zero until the service has once accepted the token.
func (l *link) self() Identity {
	var health rows.ChannelHealth
	l.reader().Load(l.name.Health(), &health)
	return Identity{Workspace: health.Workspace, Bot: health.Bot}
}

// Deliver takes a request for a channel, and returns once what it brings is committed. It has no caller: the request
// proves itself with the channel's secret. A challenge, if there is one, must be sent back.
func (h *Hub) Deliver(ctx context.Context, name string, request Request) (challenge string, err error) {
	limited, cancel := context.WithTimeout(ctx, ackWithin)
	defer cancel()
	challenge, err = h.deliver(limited, name, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = protocol.Errorf(protocol.Unavailable, "the cluster did not commit this in time; send it again")
	}
	return challenge, h.API.Public(ctx, err)
}

func (h *Hub) deliver(ctx context.Context, name string, request Request) (challenge string, err error) {
	if len(request.Body) > maxRequestBytes {
		return "", protocol.Errorf(protocol.InvalidRequest, "the body is over %d bytes", maxRequestBytes)
	}
	if err := h.Node.QuietBarrier(ctx); err != nil {
		return "", err
	}
	r := h.reader()
	channel := h.Settings.Read(r).Channels[name]
	if channel.SigningSecret == "" {
		return "", protocol.Errorf(protocol.NotFound, "Settings has no such channel with a signing_secret")
	}
	l := h.link(r, name, channel)
	if l.broken != nil {
		return "", protocol.Errorf(protocol.Unavailable, "the channel is not set up; wardrikd status says why")
	}
	delivery, err := l.service.Receive(request, l.self())
	if err != nil {
		return "", err
	}
	return delivery.Challenge, l.enqueue(ctx, delivery.Input)
}

// enqueue commits an input, unless it has come before or is meant for no agent.
func (l *link) enqueue(ctx context.Context, in Input) error {
	if in.Kind == "" || in.Kind == Message && !l.concerns(in) {
		return nil
	}
	in.Received = wall.Now()
	return l.commit(ctx, func(tx *rows.Tx) error {
		seen := l.name.Seen(in.Room + "\x00" + in.ID + "\x00" + in.User)
		if tx.Get(seen).Revision != 0 {
			return nil
		}
		waiting, err := rows.FirstKeys(l.Node.Store(), fsm.Prefix(l.name.Inbox()), rows.MaxInbox)
		tx.Fail(err)
		if len(waiting) == rows.MaxInbox || l.Node.LowOnDisk() {
			return protocol.Errorf(protocol.Unavailable, "the channel has no room for this now; send it again")
		}
		tx.Put(seen, nil)
		tx.Put(rows.ChannelExpiries.At(in.Received.Add(inputLife), seen), nil)
		tx.Save(l.inboxKey(in), in)
		return nil
	})
}

func (l *link) inboxOf(at Place) string { return l.name.Inbox() + at.Room + "." + at.Thread + "\x00" }

func (l *link) inboxKey(in Input) string { return l.inboxOf(in.Place) + in.ID + "." + in.User }

// concerns reports whether a message is meant for an agent. The rest of a room's talk is never stored.
func (l *link) concerns(in Input) bool {
	if in.Mention || in.Direct {
		return true
	}
	// The inbox is read first, since a thread's row is written before its first message leaves the inbox.
	ahead, _ := rows.FirstKeys(l.Node.Store(), fsm.Prefix(l.inboxOf(in.Place)), 1)
	r := l.reader()
	room, bound := l.room(r, in.Room)
	return len(ahead) > 0 ||
		bound && (room.Answers == everything || r.Get(l.conversation(room.Agent, in.Place).Thread()).Revision != 0)
}

func (l *link) conversation(agent rows.Agent, at Place) rows.Conversation {
	return agent.Conversation(l.config.Type + "." + l.self().Workspace + "." + at.Room + "." + at.Thread)
}

// Expire is the scheduler's handler of rows.ChannelExpiries.
func (h *Hub) Expire(ctx context.Context, key, subject string) {
	_ = h.commit(ctx, func(tx *rows.Tx) error { // a row that stays is offered again
		tx.Delete(subject)
		tx.Delete(key)
		return nil
	})
}
