//go:build linux

package work

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// Settle brings the work to an end once the faults have stopped, and completes the
// history with what the cluster holds. An error says what the cluster failed to do.
func (w *Work) Settle(ctx context.Context) error {
	w.StopClients()
	liveness := w.quieten(ctx)
	agents, err := w.collect(ctx)
	liveness = errors.Join(liveness, err)
	if agents == nil { // a lost trigger is an error too, but must not hide what the checks would say
		return liveness
	}
	if liveness != nil { // a cluster that is stuck may never be still
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
	}
	// The checks tell of a reader that is left behind, and of replicas that never meet.
	streams := make([]history.Stream, len(w.readers))
	_ = lab.Await(ctx, "the readers", func() (err error) {
		for i, r := range w.readers {
			var caughtUp bool
			streams[i], caughtUp = r.soFar(agents)
			if !caughtUp {
				err = errors.New("one is behind")
			}
		}
		return err
	})
	w.servants.stop()
	var replicas []history.Replica
	_ = lab.Await(ctx, "the replicas to be at one index", func() (err error) {
		replicas, err = w.hashReplicas(ctx)
		return err
	})
	w.recorder.With(func(h *history.History) { h.Agents, h.Streams, h.Replicas = agents, streams, replicas })
	return liveness
}

// quieten ends drains and triggers, and decides interrupts until every agent sleeps. It sends no message.
func (w *Work) quieten(run context.Context) error {
	ctx, cancel := context.WithTimeout(run, lab.Patience)
	defer cancel()
	a := w.actor(ctx, "last")
	for _, m := range w.lab.Members() {
		a.undrain(m)
	}
	for place, t := range w.ticks {
		if t.last.Cursor == "" {
			a.stopClock(place)
		}
	}
	var finishing sync.WaitGroup
	for _, agent := range w.agents() {
		if strings.HasPrefix(agent, "clock") {
			a.removeTrigger(agent) // a define that was given up on may have brought it back
		}
		finishing.Go(func() { w.actor(ctx, "last of "+agent).seeThrough(agent) })
	}
	finishing.Wait()
	return lab.Await(ctx, "every agent to sleep", func() error {
		var survey protocol.Nodes
		if err := w.fetch(run, w.lab.Members()[0], "/v1/deployment/nodes", &survey); err != nil {
			return err
		}
		if survey.Running+survey.Idle+survey.Parked > 0 {
			return fmt.Errorf("%d are running, %d idle and %d parked", survey.Running, survey.Idle, survey.Parked)
		}
		return nil
	})
}

func (w *Work) agents() []string { return slices.Sorted(maps.Keys(w.budgets)) }

func (w *Work) hashReplicas(ctx context.Context) (replicas []history.Replica, err error) {
	for _, m := range w.lab.Members() {
		r := history.Replica{Node: m.Name}
		if err := w.fetch(ctx, m, "/faults/state", &r); err != nil {
			return replicas, err
		}
		replicas = append(replicas, r)
		if r.Index != replicas[0].Index {
			lab.Sleep(ctx, 200*time.Millisecond)
			return replicas, errors.New("they are at different ones")
		}
	}
	return replicas, nil
}
