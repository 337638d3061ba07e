package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A relay is what stands between the provider and the readers: a cluster, or nginx.
type relay struct {
	// open has the provider called for n answers, and returns a reader's stream of each. They end with ctx.
	open func(ctx context.Context, n int) ([]*bufio.Scanner, error)
	cpu  func() (time.Duration, error)
}

// relayed is what a speech cost on its way through a relay.
type relayed struct {
	delay spread        // of a token, from the provider to its reader
	cpu   time.Duration // of the relay, for each token
	// The cores that the relay and this program kept busy.
	cores, ownCores float64
}

// speak streams n answers at once through a relay, each for the given time.
func (p *speaker) speak(ctx context.Context, through relay, n int, length time.Duration) (got relayed, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience+length)
	defer cancel()
	s := &speech{tokens: max(int(length/speakGap), 10), begin: make(chan struct{}), end: make(chan struct{})}
	defer close(s.end)
	p.current.Store(s)
	streams, err := through.open(ctx, n)
	if err != nil {
		return got, err
	}
	delays := make([][]time.Duration, n)
	var readers errgroup.Group
	for i, stream := range streams {
		readers.Go(func() (err error) {
			delays[i], err = s.hear(stream)
			return err
		})
	}
	err = await(ctx, "every answer to begin", func() (bool, error) { return s.calls.Load() >= int64(n), nil })
	s.began = time.Now()
	close(s.begin)
	if err == nil {
		got, err = s.costOfMiddle(ctx, through)
	}
	if err != nil {
		cancel()
		_ = readers.Wait() // they fail because of err
		return got, err
	}
	if err := readers.Wait(); err != nil {
		return got, err
	}
	got.delay = spreadOf(slices.Concat(delays...))
	return got, nil
}

// costOfMiddle leaves out the first and the last tenth of a speech.
func (s *speech) costOfMiddle(ctx context.Context, through relay) (_ relayed, err error) {
	var marks [2]struct {
		at, cpu, own time.Duration
		heard        int64
	}
	for i, tenths := range []int{1, 9} {
		m := &marks[i]
		if err := pause(ctx, time.Duration(s.tokens*tenths)*speakGap/10-time.Since(s.began)); err != nil {
			return relayed{}, err
		}
		if m.cpu, err = through.cpu(); err != nil {
			return relayed{}, err
		}
		m.at, m.heard = time.Since(s.began), s.heard.Load()
		if m.own, err = cpuTime(os.Getpid()); err != nil {
			return relayed{}, err
		}
	}
	from, to := marks[0], marks[1]
	cpu, elapsed := to.cpu-from.cpu, (to.at - from.at).Seconds()
	return relayed{
		cpu:   cpu / time.Duration(max(to.heard-from.heard, 1)),
		cores: cpu.Seconds() / elapsed, ownCores: (to.own - from.own).Seconds() / elapsed,
	}, nil
}

// asRelay gives each answer a new agent, and reads it on a node that is not the agent's owner.
func (r *rig) asRelay() relay {
	open := func(ctx context.Context, n int) ([]*bufio.Scanner, error) {
		streams, group := make([]*bufio.Scanner, n), newGroup()
		return streams, r.each(ctx, n, func(c *conn, i int) error {
			agent := agentPath(group, i)
			body, err := c.do("PUT", agent, remote.definition)
			if err != nil {
				return err
			}
			var defined struct{ Node string }
			if err := json.Unmarshal(body, &defined); err != nil || r.index(defined.Node) < 0 {
				return fmt.Errorf("%s is on no node after it was defined: %.300s", agent, body)
			}
			reader := r.connect(ctx, r.index(defined.Node)+1+i%(len(r.Nodes)-1))
			reader.retriesOverload = true
			if streams[i], err = reader.follow(agent + "/events"); err != nil {
				return err
			}
			_, err = c.do("POST", agent+"/messages", `{"id":"m1","content":"Tell me a long story."}`)
			return err
		})
	}
	return relay{open: open, cpu: func() (time.Duration, error) {
		u, err := r.usage()
		return u.cpu, err
	}}
}
