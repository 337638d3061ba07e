package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/protocol"
)

// due has many sleeping agents' triggers fire in the same second, while one client takes turns.
func due(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	agents := b.count(10_000)
	at, err := r.schedule(ctx, agents)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, at.Add(patience))
	defer cancel()
	stream, err := r.connect(ctx, 0).follow(fmt.Sprintf("/v1/events?resources=%s-*&types=%s&types=%s",
		protocol.AgentID(sleepers).Resource(), protocol.EventTriggerFired, protocol.EventRunCompleted))
	if err != nil {
		return err
	}
	if time.Now().After(at) {
		return errors.New("the triggers came due before all were set")
	}
	if err := pause(ctx, time.Until(at)); err != nil {
		return err
	}

	var fired, answered []time.Duration
	var others result
	if err := r.profiled(ctx, func() error {
		var done atomic.Bool
		var client errgroup.Group
		client.Go(func() (err error) {
			others, err = r.load(ctx, plain, 1, done.Load)
			return err
		})
		fired, answered, err = watchFirings(stream, agents, at)
		done.Store(true)
		return cmp.Or(err, client.Wait())
	}); err != nil {
		return err
	}
	b.print(line{
		what: fmt.Sprintf("The last of %d triggers due at once fires", agents), value: span(slices.Max(fired)),
		spread: spreadOf(fired), target: "under 10 s",
	})
	b.print(line{
		what: "The last of their runs completes", value: span(slices.Max(answered)), spread: spreadOf(answered),
	})
	others.cpu = 0 // most of it was the triggers'
	b.print(others.line("Plain turns meanwhile, one client", ""))
	return r.each(ctx, agents, func(c *conn, i int) error { return expectRuns(c, agentPath(sleepers, i), 2) })
}

// schedule makes sleeping agents with one trigger each, and returns when those are due.
func (r *rig) schedule(ctx context.Context, agents int) (time.Time, error) {
	began := time.Now()
	if err := r.fill(ctx, sleepsAtOnce, agents); err != nil {
		return began, err
	}
	// Setting a trigger is less work than making an agent.
	at := time.Now().Add(time.Since(began) + 2*time.Second).Truncate(time.Second)
	trigger := fmt.Sprintf(`{"prompt":"%s","at":"%s"}`, answer, at.UTC().Format(time.RFC3339))
	if err := r.each(ctx, agents, func(c *conn, i int) error {
		_, err := c.do("PUT", agentPath(sleepers, i)+"/triggers/once", trigger)
		return err
	}); err != nil {
		return at, err
	}
	return at, r.awaitAsleep(ctx, agents)
}

// watchFirings returns how long after at each trigger was seen to fire, and each run to complete.
func watchFirings(stream *bufio.Scanner, agents int, at time.Time) (fired, answered []time.Duration, _ error) {
	for len(answered) < agents && stream.Scan() {
		data, isEvent := bytes.CutPrefix(stream.Bytes(), []byte("data: "))
		if !isEvent {
			continue
		}
		var event struct{ Type protocol.EventType }
		if err := json.Unmarshal(data, &event); err != nil {
			return nil, nil, err
		}
		if event.Type == protocol.EventTriggerFired {
			fired = append(fired, time.Since(at))
		} else {
			answered = append(answered, time.Since(at))
		}
	}
	if len(fired) != agents || len(answered) != agents {
		return nil, nil,
			fmt.Errorf("%d triggers fired %d times, and %d runs completed", agents, len(fired), len(answered))
	}
	return fired, answered, nil
}
