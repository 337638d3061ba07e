//go:build linux

package work

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// reader follows one agent, or all. Besides the breaks that faults cause, it hangs up every few seconds and moves to
// another node.
type reader struct {
	after  protocol.Cursor
	deltas map[string]string // by subject

	mu     sync.Mutex
	stream history.Stream
}

func (w *Work) read(agent string) {
	r := &reader{after: w.start, deltas: map[string]string{}, stream: history.Stream{Agent: agent}}
	w.readers = append(w.readers, r)
	w.spawn(&w.servants, "reader of "+agent, func(a *actor) {
		for a.pause(200 * time.Millisecond) {
			r.listen(a)
		}
	})
}

func (r *reader) listen(a *actor) {
	ctx, cancel := context.WithTimeout(a.ctx, time.Second+time.Duration(a.Int64N(int64(8*time.Second))))
	defer cancel()
	c, query := a.connect(a.IntN(len(a.lab.Machines))), protocol.EventQuery{After: r.after}
	var events iter.Seq2[protocol.Event, error]
	var err error
	if agent := r.stream.Agent; agent == "" {
		events, err = c.FollowAll(ctx, protocol.Selection{}, query)
	} else {
		events, err = c.Follow(ctx, protocol.Target{Agent: protocol.AgentID(agent)}, query)
	}
	if err == nil {
		for event, ended := range events {
			if err = ended; err == nil {
				r.take(event)
			}
		}
	}
	notDefinedYet := protocol.TypeOf(err) == protocol.NotFound && r.after == a.start
	if ctx.Err() == nil && !notDefinedYet {
		a.gaveUp(err)
	}
}

func (r *reader) take(event protocol.Event) {
	r.after = event.Cursor
	if event.Type == protocol.EventMessageDelta {
		data, _ := event.Decode() // a delta that is garbled fails the check
		r.deltas[event.Subject] += data.Delta
	}
	if event.Sequence == "" {
		return
	}
	seen := history.Seen{
		Agent:    history.Name(string(event.Agent), event.Conversation),
		Sequence: history.Sequence(event), Digest: history.Digest(event),
	}
	if event.Type == protocol.EventMessageCompleted && r.stream.Agent != "" {
		seen.Deltas = new(r.deltas[event.Subject])
		delete(r.deltas, event.Subject)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stream.Events = append(r.stream.Events, seen)
}

// soFar returns what the reader has got, and whether that is as much as the logs hold.
func (r *reader) soFar(agents []history.Agent) (stream history.Stream, caughtUp bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := 0
	for _, agent := range agents {
		if r.stream.Agent == "" || r.stream.Agent == agent.ID {
			stored += len(agent.Log)
		}
	}
	return r.stream, len(r.stream.Events) >= stored
}
