package conversation

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// A step posts an input to another conversation by writing it into that one's mailbox, and into the index of due
// times. The sender's node then tells the receiver to collect, and the leader does so for as long as the row stays.
// The step that takes the input deletes the row, so it arrives once. No actor ever waits for another.

const (
	// maxAnnouncing bounds the receivers that a node is telling at a time. The leader tells the rest.
	maxAnnouncing = 4096
	// collectBatch bounds the posts that one request takes, so that others get their turn.
	collectBatch = 256
)

// Route takes a request to the owner of a conversation.
type Route func(ctx context.Context, target protocol.Target, request Request) (Response, error)

// announcePosts tells the receivers of a committed step's posts. It outlasts the actor, which may be leaving.
func (c *actor) announcePosts(s *step) {
	h, position := c.host, s.position
	for _, post := range s.out.Posts {
		select {
		case h.announcing <- struct{}{}:
			h.workers.Go(func() {
				_, _ = h.route(h.ctx, post.To.Target, Request{Op: Collect, Posted: position}) // or else the leader will
				<-h.announcing
			})
		default:
		}
	}
}

// collect takes the posts in the conversation's mailbox, each in a step of its own.
func (c *actor) collect(req *request) (err error) {
	if req.Posted == 0 {
		err = c.catchUp(req)
	} else {
		err = c.log(req).Await(c.ctx, max(req.Posted, c.head.Revision))
	}
	if err != nil {
		return err
	}
	mailbox := c.id.Mailbox("")
	keys, err := rows.FirstKeys(c.host.store, fsm.Prefix(mailbox), collectBatch)
	if err != nil {
		return err
	}
	for _, key := range keys {
		err := c.advance(func(s *step) error {
			if post, found := s.TakePost(c.id, key[len(mailbox):]); found {
				input, wakes := post.Input(c.head.State)
				s.inputs, s.wakes = []turn.Input{input}, wakes
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
