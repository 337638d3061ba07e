package channel

import (
	"context"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// What a room answers.
const (
	mentions   = "mentions"
	everything = "everything"
)

const (
	maxOffered = 100
	maxHeld    = 10
)

// offers reports whether an agent is on offer to rooms. A person's own never is.
func (l *link) offers(r *rows.Reader, agent rows.Agent) bool {
	return agent.ID.User() == "" && access.Permits(l.config.Resources, agent.ID) && r.Exists(agent) &&
		slices.Contains(r.Definition(agent).Channels, string(l.name))
}

// room returns a room's binding, which counts only while its agent is on offer.
func (l *link) room(r *rows.Reader, id string) (room rows.Room, bound bool) {
	revision := r.Load(l.name.Room(id), &room)
	return room, revision != 0 && l.offers(r, room.Agent)
}

// onOffer lists the agents that the person could bind a room to.
func (a *act) onOffer() (ids []string) {
	a.reader().Scan(fsm.Prefix(rows.Agents), func(key string, row fsm.Row) bool {
		agent := rows.Agent{ID: protocol.AgentID(key[len(rows.Agents):]), Generation: string(row.Value)}
		if a.reaches(agent.ID) && a.offers(a.reader(), agent) {
			ids = append(ids, string(agent.ID))
		}
		return len(ids) < maxOffered
	})
	return ids
}

// roomAgent holds the message back if someone must first pick the agent.
func (a *act) roomAgent(ctx context.Context) (agent rows.Agent, found bool, err error) {
	if room, bound := a.room(a.reader(), a.Room); bound || !a.Mention {
		return room.Agent, bound, nil
	}
	agent, found, err = a.settleRoom(ctx)
	if err != nil || found {
		return agent, found, err
	}
	return agent, false, a.commit(ctx, func(tx *rows.Tx) error {
		held, err := rows.FirstKeys(a.Node.Store(), fsm.Prefix(a.name.Held(a.Room)), maxHeld)
		if _, bound := a.room(&tx.Reader, a.Room); bound {
			return fmt.Errorf("the room %s was bound meanwhile", a.Room)
		}
		if key := a.name.Held(a.Room) + a.ID; len(held) < maxHeld {
			tx.Save(key, a.Input)
			tx.Put(rows.ChannelExpiries.At(a.Received.Add(inputLife), key), nil)
		}
		return err
	})
}

// settleRoom binds a room that has no agent to the only one on offer, or else posts the picker.
func (a *act) settleRoom(ctx context.Context) (agent rows.Agent, found bool, err error) {
	if room, bound := a.room(a.reader(), a.Room); bound {
		return room.Agent, true, nil
	}
	offered := a.onOffer()
	if len(offered) != 1 {
		return agent, false, a.offerPicker(ctx, offered)
	}
	agent, _ = a.reader().Agent(protocol.AgentID(offered[0]))
	return agent, true, a.bind(ctx, agent, mentions)
}

func (a *act) offerPicker(ctx context.Context, offered []string) error {
	if len(offered) == 0 {
		return refuse("No agent is on offer here. Add channels: [%s] to an agent's definition.", a.name)
	}
	post := Post{Key: "picker:" + a.ID, Text: "Which agent should answer in this room?", Controls: []Control{
		{Kind: BindMentions, Label: "When it is mentioned", Options: offered},
		{Kind: BindEverything, Label: "To every message", Options: offered},
	}}
	if room, bound := a.room(a.reader(), a.Room); bound {
		post.Footer = describeRoom(room.Agent.ID, room.Answers)
		post.Controls = append(post.Controls, Control{Kind: Unbind, Label: "None", Value: "none"})
	}
	return a.postOnce(ctx, a.Place, post, a.Received)
}

func describeRoom(agent protocol.AgentID, answers string) string {
	return fmt.Sprintf("%s answers %s in this room. To change that, mention me with the word %s.",
		agent, answers, settingsWord)
}

// pick acts on a click in the picker.
func (a *act) pick(ctx context.Context) error {
	r := a.reader()
	if room, bound := a.room(r, a.Room); bound && !a.reaches(room.Agent.ID) {
		return refuse("%s cannot change the agent that answers here.", a.person)
	}
	outcome := Post{Text: "No agent answers in this room.", Footer: "Chosen by " + a.person}
	agent, _ := r.Agent(protocol.AgentID(a.Value))
	var err error
	switch answers := map[Kind]string{BindMentions: mentions, BindEverything: everything}[a.Kind]; {
	case a.Kind == Unbind:
		err = a.unbind(ctx)
	case a.reaches(agent.ID) && a.offers(r, agent):
		outcome.Text, err = describeRoom(agent.ID, answers), a.bind(ctx, agent, answers)
	default:
		err = refuse("That agent is not on offer here.")
	}
	if err != nil {
		return err
	}
	return a.service.Edit(ctx, a.Place, a.Post, outcome)
}

func (a *act) bind(ctx context.Context, agent rows.Agent, answers string) error {
	name, err := a.service.RoomName(ctx, a.Room)
	if err != nil {
		return err
	}
	if old, _ := a.room(a.reader(), a.Room); old.Agent != agent {
		if err := a.unbind(ctx); err != nil {
			return err
		}
	}
	value, err := rows.Encode(rows.Room{Name: name, Agent: agent, Answers: answers})
	if err != nil {
		return err
	}
	if err := a.changeRoom(ctx, protocol.EventRoomBound, agent.ID, answers, value); err != nil {
		return err
	}
	return a.commit(ctx, func(tx *rows.Tx) error {
		tx.Scan(fsm.Prefix(a.name.Held(a.Room)), func(key string, row fsm.Row) bool {
			var held Input
			tx.Decode(key, row, &held)
			tx.Put(a.inboxKey(held), row.Value)
			tx.Delete(key)
			return true
		})
		return nil
	})
}

func (a *act) unbind(ctx context.Context) error {
	r := a.reader()
	room, _ := a.room(r, a.Room)
	if room.Agent.ID == "" || !r.Exists(room.Agent) {
		return r.Err()
	}
	return a.changeRoom(ctx, protocol.EventRoomUnbound, room.Agent.ID, room.Answers, nil)
}

func (a *act) changeRoom(
	ctx context.Context, kind protocol.EventType, agent protocol.AgentID, answers string, value []byte,
) error {
	return a.record(ctx, protocol.Target{Agent: agent}, rows.Change{
		Key: a.name.Room(a.Room), Value: value, Type: kind, Data: protocol.EventData{
			Channel: string(a.name), Room: a.Room, Agent: &protocol.Ref{ID: string(agent)}, Answers: answers,
		},
	})
}

// record has a conversation's owner change a row and log that, in one step.
func (a *act) record(ctx context.Context, target protocol.Target, change rows.Change) error {
	request := conversation.Request{Op: conversation.Record, Principal: a.person, Change: &change}
	if _, err := a.Router.Route(ctx, target, request); err != nil {
		return err
	}
	return a.Node.QuietBarrier(ctx)
}
