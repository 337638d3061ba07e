package erasure

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// searchTime is how long a search goes on before it commits its place.
const searchTime = time.Second

// A part is a run of an agent's rows in which something of the owner's may lie.
type part struct {
	prefix string
	visit  func(ctx context.Context, agent rows.Agent, name string, row rows.Keyed) error
}

// search is a piece of a pass over the agents that stay.
type search struct {
	*job
	// shared has the conversations that the next commit lists.
	shared []protocol.Target
}

// parts has the mailboxes before the heads, so that a task which becomes a conversation is seen as one or the other.
func (s *search) parts(agent rows.Agent) []part {
	return []part{
		{agent.Mailboxes(), s.visitPost},
		{agent.Heads(), s.visitHead},
		{agent.FollowUp(""), s.visitFollowUp},
		{agent.File(""), s.visitFile},
	}
}

// searchOthers removes what the owner has in others' agents.
func (j *job) searchOthers(ctx context.Context) error {
	s, r := &search{job: j}, rows.NewReader(j.store)
	for until := time.Now().Add(searchTime); time.Now().Before(until); {
		at := &j.state.Progress
		agent, found := r.AgentFrom(at.Agent)
		if r.Err() != nil {
			return r.Err()
		}
		if !found {
			return s.save(ctx, func(*rows.Tx) { j.endPass() })
		}
		if agent.ID != at.Agent {
			at.Agent, at.Part, at.After = agent.ID, 0, nil
		}
		if err := s.searchAgent(ctx, r, agent, until); err != nil {
			return err
		}
	}
	return s.save(ctx, func(*rows.Tx) {})
}

// searchAgent goes through one page of an agent's rows, or else on to the next part or agent.
func (s *search) searchAgent(ctx context.Context, r *rows.Reader, agent rows.Agent, until time.Time) error {
	at, parts := &s.state.Progress, s.parts(agent)
	// An agent of the owner's has been defined since theirs were forgotten, and is no part of this erasure.
	isNew := s.owner.Has(agent.ID.Owner())
	if isNew || at.Part == len(parts) {
		if !isNew {
			if err := s.runHooks(ctx, agent); err != nil {
				return err
			}
		}
		at.Agent, at.Part, at.After = agent.ID+"\x00", 0, nil
		return nil
	}
	part := parts[at.Part]
	page := r.Page(fsm.Prefix(part.prefix).After(string(at.After)), pageRows)
	for _, row := range page {
		if err := part.visit(ctx, agent, row.Key[len(part.prefix):], row); err != nil {
			return err
		}
		at.After = []byte(row.Key)
		if time.Now().After(until) {
			return nil
		}
	}
	if len(page) < pageRows {
		at.Part, at.After = at.Part+1, nil
	}
	return r.Err()
}

func (s *search) save(ctx context.Context, change func(*rows.Tx)) error {
	shared := s.shared
	s.shared = nil
	return s.commit(ctx, func(tx *rows.Tx) {
		for _, target := range shared {
			tx.ListShared(s.state.ID, target)
		}
		change(tx)
	})
}

// remove commits a removal, which calls for another pass.
func (s *search) remove(ctx context.Context, change func(*rows.Tx)) error {
	return s.save(ctx, func(tx *rows.Tx) {
		s.state.Progress.Found = true
		change(tx)
	})
}

// found comes before a removal that another commits, so that no crash makes the pass look like one that found nothing.
func (s *search) found(ctx context.Context) error {
	if s.state.Progress.Found {
		return nil
	}
	return s.remove(ctx, func(*rows.Tx) {})
}

// sound decodes a row, and reports whether it could. Nobody can say whose a damaged one is.
func sound(row rows.Keyed, value any) bool {
	r := rows.NewReader(nil)
	r.Decode(row.Key, row.Row, value)
	return r.Err() == nil
}

// visitPost drops the owner's tasks, and answers to conversations that have gone.
func (s *search) visitPost(ctx context.Context, agent rows.Agent, name string, row rows.Keyed) error {
	var post rows.Post
	if !sound(row, &post) {
		return nil
	}
	receiver, name, _ := strings.Cut(name, "\x00")
	c := agent.Conversation(receiver)
	head, err := s.store.Get(c.Head())
	switch {
	case err != nil:
		return err
	case post.Message != nil && post.Message.Caller != nil && s.owner.HasAny(post.Message.Caller.For):
		// Its parent may stay, and must hear back. So it is delivered, and a later pass finds its conversation.
		if err := s.found(ctx); err != nil {
			return err
		}
		_, err := s.Router.Route(ctx, c.Target(), conversation.Request{Op: conversation.Collect})
		return unlessGone(err)
	case (post.Report != nil || post.Stalled != nil) && head.Revision == 0:
		return s.save(ctx, func(tx *rows.Tx) { tx.TakePost(c, name) })
	}
	return nil
}

func (s *search) visitHead(ctx context.Context, agent rows.Agent, name string, row rows.Keyed) error {
	c, request := agent.Conversation(name), conversation.Request{Op: conversation.Forget}
	var head rows.Head
	isSound := sound(row, &head)
	if !s.owner.began(c, head) {
		// Later passes look only for what the first one's finds had delegated.
		if s.state.Progress.Passes > 0 {
			return nil
		}
		stake, err := s.stakeIn(ctx, c, head)
		if stake == Shared {
			s.shared = append(s.shared, c.Target())
			return s.keepFromDigests(ctx, c, head)
		}
		if stake != Whole {
			return err
		}
		if isSound {
			request.Admitted = &head.Admitted // if another writes meanwhile, it is looked at again
		}
	}
	if err := s.found(ctx); err != nil {
		return err
	}
	s.probe(ctx, "before erasing a conversation")
	_, err := s.Router.Route(ctx, c.Target(), request)
	if err == nil {
		s.state.Removed.Conversations++
		s.probe(ctx, "after erasing a conversation")
	}
	return unlessGone(err)
}

// stakeIn counts a conversation that can never be read as shared, so that a person looks at it.
func (s *search) stakeIn(ctx context.Context, c rows.Conversation, head rows.Head) (stake Stake, err error) {
	damage, err := s.read(ctx, func(r *rows.Reader) { stake = s.owner.StakeIn(r, c, head) })
	switch {
	case err != nil:
		return None, err
	case damage == nil:
		return stake, nil
	}
	s.Log.Warn("an erasure cannot read a conversation, and lists it as shared", "erasure", s.state.ID,
		"agent", c.Agent.ID, "error", damage)
	return Shared, nil
}

// read gives look a view with the cold rows. It tells a failure that will last from one that is worth another try.
func (s *search) read(ctx context.Context, look func(*rows.Reader)) (damage, err error) {
	view := s.store.View()
	defer view.Close()
	r := rows.NewReader(cold.Through(ctx, s.Blobs, view))
	look(r)
	if errors.Is(r.Err(), blob.ErrBucketDown) || ctx.Err() != nil {
		return nil, cmp.Or(r.Err(), ctx.Err())
	}
	return r.Err(), nil
}

// visitFollowUp drops what a shared conversation would later have done in the owner's name.
func (s *search) visitFollowUp(ctx context.Context, agent rows.Agent, name string, row rows.Keyed) error {
	var followUp rows.FollowUp
	if !sound(row, &followUp) || !s.owner.Has(followUp.Sender.Principal) {
		return nil
	}
	return s.save(ctx, func(tx *rows.Tx) { tx.TakeFollowUp(agent, name) })
}

func (s *search) visitFile(ctx context.Context, agent rows.Agent, path string, row rows.Keyed) error {
	var file rows.File
	if !sound(row, &file) || !s.owner.HasAny(file.Whose) {
		return nil
	}
	defer s.probe(ctx, "after erasing a file")
	return s.remove(ctx, func(tx *rows.Tx) {
		if !tx.Exists(agent) {
			return
		}
		if err := s.DeleteFile(tx, agent, path); err == nil {
			s.state.Removed.Files++
		}
	})
}

func (s *search) runHooks(ctx context.Context, agent rows.Agent) (err error) {
	for _, hook := range s.Hooks {
		trial := rows.NewTx(s.store, fsm.ID{}) // so that an agent with nothing to remove costs no command
		hook(trial, agent, s.owner)
		err = cmp.Or(err, trial.Err())
		for more := trial.HasWrites(); more && err == nil; {
			err = s.remove(ctx, func(tx *rows.Tx) { more = hook(tx, agent, s.owner) })
		}
	}
	return err
}

func unlessGone(err error) error {
	if protocol.TypeOf(err) == protocol.NotFound {
		return nil
	}
	return err
}
