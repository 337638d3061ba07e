package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	floodAgents = 60
	// maxSenders keeps within a process's usual limit of open files.
	maxSenders = 10_000
)

// flood is an open loop: messages go out at a fixed rate, whatever becomes of them, and Retry-After is ignored.
// Each sender has a connection and a conversation of its own.
type flood struct {
	*rig
	work
	group    string
	rate     float64 // messages a second
	accepted []int   // by sender
	refused  atomic.Int64
}

func (r *rig) newFlood(ctx context.Context, w work, rate float64) (*flood, error) {
	// A refusal can take a second, and a sender must be free again by its next time.
	f := &flood{
		rig: r, work: w, group: w.newGroup(), rate: rate, accepted: make([]int, min(int(1.5*rate)+1, maxSenders)),
	}
	return f, r.each(ctx, floodAgents, func(c *conn, i int) error { return w.define(c, agentPath(f.group, i)) })
}

func (f *flood) conversation(sender int) string {
	// Dividing spreads each agent's senders over the nodes.
	return fmt.Sprintf("%s/conversations/c%d", agentPath(f.group, sender/len(f.Nodes)%floodAgents), sender)
}

// pour fails on any answer but a success or an orderly refusal.
func (f *flood) pour(ctx context.Context, d time.Duration) error {
	began, body := time.Now(), `{"content":"`+f.content+`"}`
	return f.together(ctx, len(f.accepted), func(c *conn, sender int) error {
		path := f.conversation(sender) + "/messages"
		for n := sender; ; n += len(f.accepted) {
			at := time.Duration(float64(n) / f.rate * float64(time.Second))
			if max(at, time.Since(began)) >= d {
				return nil
			}
			if err := pause(c.ctx, at-time.Since(began)); err != nil {
				return err
			}
			switch _, err := c.do("POST", path, body); {
			case err == nil:
				f.accepted[sender]++
			case isOrderly(err):
				f.refused.Add(1)
			default:
				return err
			}
		}
	})
}

func isOrderly(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.retryAfter && (r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable)
}

func (f *flood) allAccepted() (sum int) {
	for _, n := range f.accepted {
		sum += n
	}
	return sum
}

// checkFinished requires a completed run for each message that was accepted.
func (f *flood) checkFinished(ctx context.Context) error {
	return f.each(ctx, len(f.accepted), func(c *conn, sender int) error {
		if f.accepted[sender] == 0 {
			return nil
		}
		body, err := c.do("GET", f.conversation(sender)+"/runs", "")
		if err != nil {
			return err
		}
		var page protocol.Runs
		if err := json.Unmarshal(body, &page); err != nil {
			return err
		}
		if int(page.Totals.Runs) < f.accepted[sender] ||
			slices.ContainsFunc(page.Runs, func(r protocol.Run) bool { return r.Status != protocol.RunCompleted }) {
			return fmt.Errorf("%s accepted %d messages, and has these runs: %.1000s",
				f.conversation(sender), f.accepted[sender], body)
		}
		return nil
	})
}
