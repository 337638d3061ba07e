package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	overloadFactor = 10
	memoryCap      = 512 << 20
	// mostMemory allows for the cap being the collector's aim, not a wall.
	mostMemory = memoryCap + memoryCap/10
)

var (
	// bulky weighs on memory, and is slow enough that one machine can offer ten times too much of it.
	bulky = work{definition: echoed.definition, content: strings.Repeat("b", 8<<10) + answer}
	quiet = work{definition: plain.definition, content: answer, org: "quiet"}
)

// siege is what was seen during a flood.
type siege struct {
	others  result
	cancels []time.Duration
	memory  int64
}

// overload has one org offer ten times what the cluster can take, under a memory cap.
func overload(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3, fmt.Sprint("GOMEMLIMIT=", memoryCap))
	if err != nil {
		return err
	}
	before, err := r.load(ctx, bulky, fullLoad, after(b.runFor/2))
	if err != nil {
		return err
	}
	b.print(before.line("Turns of 8 KiB, 64 clients, before", ""))
	f, err := r.newFlood(ctx, bulky, overloadFactor*before.rate)
	if err != nil {
		return err
	}

	var s siege
	length := b.runFor * time.Duration(b.repeats)
	seen, err := r.upsetsDuring(ctx, func() error {
		return r.profiled(ctx, func() error { return s.watch(ctx, f, length) })
	})
	if err != nil {
		return fmt.Errorf("%w, after %+v", err, seen)
	}
	accepted, refused := float64(f.allAccepted())/length.Seconds(), float64(f.refused.Load())/length.Seconds()
	b.print(line{
		what:  fmt.Sprintf("Offered against that rate, on %d connections", len(f.accepted)),
		value: ratio(accepted+refused, before.rate), target: "10×",
	})
	b.print(line{what: "Accepted", value: fmt.Sprintf("%.0f/s", accepted)})
	b.print(line{
		what: "Refused with 429 or 503, and Retry-After", value: fmt.Sprintf("%.0f/s", refused), target: "all the rest",
	})
	b.print(s.others.line("Another org's plain turns meanwhile, one client", "none refused"))
	b.print(line{what: "Cancels by the flooding org meanwhile", spread: spreadOf(s.cancels), target: "none refused"})
	b.print(line{
		what: "The most private memory that a node had", value: mebibytes(s.memory), target: "about 512 MiB at most",
	})
	switch err := b.expectCalm(seen); {
	case err != nil:
		return err
	case s.memory > mostMemory:
		return errors.New("a node went over its memory cap")
	case refused == 0:
		return errors.New("nothing was refused, so this was no overload; try a longer -run")
	}
	return r.recoverFrom(ctx, f)
}

// watch pours the flood while another org takes turns, and the flooding one cancels.
func (s *siege) watch(ctx context.Context, f *flood, length time.Duration) error {
	over := after(length)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.pour(ctx, length) })
	group.Go(func() (err error) {
		s.others, err = f.load(ctx, quiet, 1, over)
		s.others.cpu = 0 // most of it was the flood's
		return err
	})
	repeat := func(do func() error) {
		group.Go(func() (err error) {
			for first := true; err == nil && (first || !over()); first = false {
				err = errors.Join(do(), pause(ctx, 100*time.Millisecond))
			}
			return err
		})
	}
	c := f.connect(ctx, 1)
	repeat(func() error {
		began := time.Now()
		_, err := c.do("POST", agentPath(f.group, len(s.cancels)%floodAgents)+"/cancel", "")
		s.cancels = append(s.cancels, time.Since(began))
		return err
	})
	repeat(func() error {
		u, err := f.usage()
		s.memory = max(s.memory, u.private)
		return err
	})
	return group.Wait()
}

// recoverFrom requires that, left alone, the cluster finishes the flood's runs and takes a full load from that org
// again.
func (r *rig) recoverFrom(ctx context.Context, f *flood) error {
	began, c := time.Now(), r.connect(ctx, 0)
	if err := r.awaitNodes(ctx, "the accepted runs to end",
		func(view protocol.Nodes) bool { return view.Running == 0 }); err != nil {
		return err
	}
	for range floodAgents {
		if err := await(ctx, "the flooding org to be served again", func() (bool, error) {
			err := bulky.step(c, bulky.newGroup(), 0)
			if isOrderly(err) {
				return false, nil
			}
			return true, err
		}); err != nil {
			return err
		}
	}
	r.bench.print(line{what: "All runs end, and 60 of its new agents answer, after", value: span(time.Since(began))})
	if err := f.checkFinished(ctx); err != nil {
		return err
	}
	again, err := r.load(ctx, bulky, fullLoad, after(r.bench.runFor/2))
	if err == nil {
		r.bench.print(again.line("Turns of 8 KiB, 64 clients, afterwards", "none refused"))
	}
	return err
}
