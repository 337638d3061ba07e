package conversation

import (
	"context"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

const (
	// awaitingIdle is how long a run that only awaits results stays awake, once no Reply waits for it.
	awaitingIdle = 2 * time.Second
	// releasePatience bounds the one try at telling a source that its work is no longer wanted.
	releasePatience = 10 * time.Second
)

// Finish brings the result of a call that was deferred.
const Finish Op = "finish"

// CallResult is what a Finish brings.
type CallResult struct {
	Outcome tool.Outcome `json:"outcome"`
	// Attachments are the outcome's, which its JSON leaves out. The request has their staged bytes.
	Attachments []model.Attachment `json:"attachments,omitempty"`
	// Digest tells a repeat from another result.
	Digest string `json:"digest"`
	// ByOwner means that the caller need not be the worker that got the call.
	ByOwner bool `json:"by_owner,omitempty"`
	// Receivers are the principals to which nodes remember sending the call.
	Receivers []string `json:"receivers,omitempty"`
}

// takeResult builds the step of a Finish. Its digest is kept beside the verdicts, and for as long.
func (s *step) takeResult(req *request) error {
	id, result := req.Call, req.Result
	key := s.c.id.Verdict("result of " + id)
	call, open := s.c.head.Call(id)
	if !open {
		return s.checkRepeat(key, id, result.Digest)
	}
	receivers := append(slices.Clip(result.Receivers), call.Receiver)
	// A worker's call counts as in flight while it still waits for a worker.
	unclaimed := tool.SourceOf(call.Name) == tool.Workers && call.Receiver == "" && len(result.Receivers) == 0
	switch {
	case tool.TraitsOf(call.Name, call.Hints) != tool.Traits{}:
		return protocol.Errorf(protocol.Conflict, "call: %q is one of Wardrik's own tools, and takes no result", id)
	case call.Overdue || call.Wait != nil && !call.TakesResult(s.now):
		return protocol.Errorf(protocol.Conflict, "call: the result of %q is too late: its timeout has passed", id)
	case !call.TakesResult(s.now) || unclaimed && !call.Doubtful:
		return protocol.Errorf(protocol.Conflict, "call: %q has not been sent out", id)
	case !result.ByOwner && (req.Principal == "" || !slices.Contains(receivers, req.Principal)):
		return protocol.Errorf(protocol.Forbidden,
			"the result of %q must come from the worker that got the call, or from an owner", id)
	}
	if !s.keepAttachments(id, result.Attachments, req.Blobs) {
		return blob.Abandoned()
	}
	outcome := result.Outcome
	outcome.Attachments = result.Attachments
	s.wakes, s.inputs = true, []turn.Input{turn.Resolved{ID: id, Outcome: outcome}}
	s.Put(key, []byte(result.Digest))
	return nil
}

// checkRepeat refuses a result for a call that is not open, unless it is the one that ended it.
func (s *step) checkRepeat(key, id, digest string) error {
	var recorded string
	s.readOwn(func(r *rows.Reader) { recorded = string(r.Get(key).Value) })
	made := func(entry turn.Entry) bool { return entry.Tools[id] != "" }
	switch {
	case recorded == digest:
		return nil
	case recorded != "":
		return protocol.Errorf(protocol.Conflict, "call: %q already has another result", id)
	case slices.ContainsFunc(s.Context(), made):
		return protocol.Errorf(protocol.Conflict,
			"call: %q has already ended: it was answered, cancelled or killed, or it timed out", id)
	}
	return protocol.Errorf(protocol.NotFound, "call: this conversation has no call %q", id)
}

// awaits reports whether the call with that ID waits for its result.
func (c *actor) awaits(id string) bool {
	call, _ := c.head.Call(id)
	return call.Wait != nil
}

// stayForReply keeps a run that awaits results awake for as long as a Reply waits for it.
func (c *actor) stayForReply(wait time.Duration) {
	if until := wall.Now().Add(wait); until.After(c.repliesUntil) {
		c.repliesUntil = until
	}
}

// idleWhileAwaiting is how long after its last step a run that only awaits results goes to sleep.
func (c *actor) idleWhileAwaiting() time.Duration {
	idle := min(plan.IdleAfter(&c.definition.Definition), awaitingIdle)
	if len(c.waiters) > 0 {
		idle = max(idle, c.repliesUntil.Sub(c.lastActive)+awaitingIdle)
	}
	return idle
}

// releaseHandles tells sources of the work that a committed step no longer checks on. The head is still the old one.
func (c *actor) releaseHandles(s *step) {
	handles, ended := map[string]string{}, map[string]bool{}
	for _, call := range c.head.Awaited() {
		if !call.Wait.CheckAt.IsZero() {
			handles[call.ID] = call.Wait.Handle
		}
	}
	for _, input := range s.inputs {
		if in, ok := input.(turn.CallEnded); ok {
			ended[in.ID] = in.Outcome.Fate != tool.Awaiting
		}
	}
	for id, handle := range handles {
		if after, _ := s.head.Call(id); after.Wait == nil || after.Wait.Handle != handle {
			call, _ := c.head.Call(id)
			c.host.release(c.sending(call), ended[id])
		}
	}
}

// releaseOrphan stops the work behind a new handle that no state came to hold, because its call ended as the
// handle was on its way. taken is the step that took the outcome, or nil.
func (h *Host) releaseOrphan(call source.Call, outcome tool.Outcome, taken *step) {
	if outcome.Fate != tool.Awaiting || outcome.Handle == "" || outcome.Handle == call.Handle {
		return
	}
	if taken != nil {
		// A step with no position may still have been committed.
		if after, _ := taken.head.Call(call.ID); after.Wait != nil || taken.position == 0 {
			return
		}
	}
	call.Handle = outcome.Handle
	h.release(call, false)
}

// release runs beside the conversation, and may outlast it.
func (h *Host) release(call source.Call, ended bool) {
	h.workers.Go(func() {
		ctx, cancel := context.WithTimeout(h.ctx, releasePatience)
		defer cancel()
		h.sources.Release(ctx, call, ended)
	})
}

// forbidden returns a test of whether Settings, as the replica has it by then, denies a call.
// It is not for concurrent use.
func (h *Host) forbidden(agent protocol.AgentID, call policy.Call) func() bool {
	var known imposed
	return func() bool {
		r := rows.NewReader(h.store)
		current := h.settings.Read(r)
		if known.stack == nil || known.revision != current.Revision {
			stack, err := policy.Compile(settings.Imposed(current.Settings, agent)...)
			if err != nil || r.Err() != nil {
				return true // the next step meets the same error, and reports it
			}
			known = imposed{revision: current.Revision, stack: stack}
		}
		_, denied := known.stack.Denies(call)
		return denied
	}
}
