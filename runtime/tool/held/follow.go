package held

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

const (
	methodFollow  = "held.follow"
	methodRelease = "held.release"

	// handleFormat has the holder's incarnation, and the call's number there.
	handleFormat = "held/%d/%d"

	// longPoll is how long a holder keeps a follower waiting for news.
	longPoll   = 5 * time.Second
	retryPause = 200 * time.Millisecond
)

// query names a held call. Seen is how many reports of progress the follower knows of.
type query struct {
	Number uint64 `json:"number"`
	Call   string `json:"call"`
	Seen   int    `json:"seen,omitempty"`
}

// news is how a held call stands. Outcome is nil while it runs.
type news struct {
	Outcome  *tool.Outcome `json:"outcome,omitempty"`
	Progress tool.Progress `json:"progress,omitzero"`
	Reports  int           `json:"reports,omitempty"`
}

// Is reports whether a handle is one that Run gave.
func Is(handle string) bool {
	_, _, err := parse(handle)
	return err == nil
}

func parse(handle string) (holder fsm.Position, number uint64, err error) {
	_, err = fmt.Sscanf(handle, handleFormat, &holder, &number)
	return holder, number, err
}

func lost() tool.Outcome {
	return tool.Outcome{Fate: tool.MayHaveRun, IsError: true, Text: "its node stopped before an answer came"}
}

// Follow waits for the outcome of the held call that call.Handle names. If it is called off, or its
// conversation is about to move, it leaves the call running for the next owner to follow.
func (k *Keeper) Follow(ctx context.Context, call source.Call) tool.Outcome {
	incarnation, number, err := parse(call.Handle)
	if err != nil {
		return lost()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-call.Hurry:
			if !call.Halting() { // else there is no next owner
				cancel()
			}
		case <-ctx.Done():
		}
	}()
	// An older replica might not know of the holder yet.
	for q := (query{Number: number, Call: call.ID}); call.AwaitStep(ctx) && ctx.Err() == nil; {
		holder, live := k.node.Roster().Live(incarnation)
		if !live {
			return lost()
		}
		latest, err := k.ask(ctx, holder, q)
		if err != nil {
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
			continue
		}
		if latest.Reports > q.Seen {
			q.Seen = latest.Reports
			call.Progress(latest.Progress)
		}
		if latest.Outcome != nil {
			return *latest.Outcome
		}
	}
	return running(call.Handle)
}

func (k *Keeper) ask(ctx context.Context, holder cluster.Member, q query) (latest news, err error) {
	if holder.ID == k.node.ID() {
		return k.await(ctx, q), nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*longPoll)
	defer cancel()
	request, _ := json.Marshal(q) // it always encodes
	answer, err := k.node.Call(ctx, holder, methodFollow, request)
	if err == nil {
		err = json.Unmarshal(answer, &latest)
	}
	return latest, err
}

// await returns once there is news of a call that this node holds, or after longPoll.
func (k *Keeper) await(ctx context.Context, q query) news {
	k.mu.Lock()
	c := k.calls[q.Number]
	if c == nil || c.id != q.Call {
		k.mu.Unlock()
		return news{Outcome: new(lost())}
	}
	c.expiry.Reset(lease)
	reported, behind := c.reported, c.reports > q.Seen
	k.mu.Unlock()
	if !behind {
		select {
		case <-c.done:
		case <-reported:
		case <-time.After(longPoll):
		case <-ctx.Done():
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	latest := news{Progress: c.progress, Reports: c.reports}
	if c.ended() {
		latest.Outcome = &c.outcome
	}
	return latest
}

func (k *Keeper) handleFollow(ctx context.Context, request []byte) ([]byte, error) {
	var q query
	if err := json.Unmarshal(request, &q); err != nil {
		return nil, err
	}
	return json.Marshal(k.await(ctx, q))
}

// Release has the holder forget a call, and call it off if it still runs. If the word is lost, the lease does that.
func (k *Keeper) Release(ctx context.Context, call source.Call) {
	incarnation, number, err := parse(call.Handle)
	holder, live := k.node.Roster().Live(incarnation)
	switch {
	case err != nil || !live:
	case holder.ID == k.node.ID():
		k.drop(number, call.ID)
	default:
		request, _ := json.Marshal(query{Number: number, Call: call.ID}) // it always encodes
		_, _ = k.node.Call(ctx, holder, methodRelease, request)
	}
}

func (k *Keeper) handleRelease(_ context.Context, request []byte) ([]byte, error) {
	var q query
	if err := json.Unmarshal(request, &q); err != nil {
		return nil, err
	}
	k.drop(q.Number, q.Call)
	return nil, nil
}
