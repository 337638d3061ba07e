package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	// tolerableDelay is the p99 of a token's delay beyond which a cluster has too many answers.
	tolerableDelay = 250 * time.Millisecond
	// maxTries keeps the search to about two minutes.
	maxTries = 8
)

// streams finds how many answers three nodes can stream at once, each to a reader on a node that is not its owner.
// It doubles their number until tokens come late, and then halves the gap.
func streams(ctx context.Context, b *bench) error {
	var says speaker
	p, err := b.serveProvider(&says)
	if err != nil {
		return err
	}
	defer p.close()
	var best relayed
	most, tooMany := 0, 0
	for try, n := 0, b.count(400); try < maxTries && n > most+most/20; try++ {
		got, err := b.tryStreams(ctx, &says, p, n)
		if err != nil {
			return fmt.Errorf("with %d answers: %w", n, err)
		}
		b.print(line{
			what: fmt.Sprintf("A token of %d answers", n), spread: got.delay, cpu: got.cpu,
			target: fmt.Sprintf("cores: nodes %.2f, provider and readers %.2f", got.cores, got.ownCores),
		})
		if got.delay.p99 <= tolerableDelay {
			most, best = n, got
		} else {
			tooMany = n
		}
		if n *= 2; tooMany != 0 {
			n = (most + tooMany) / 2
		}
	}
	value := fmt.Sprint(most, " answers")
	if tooMany == 0 {
		value = fmt.Sprint(most, " or more")
	}
	b.print(line{
		what: "The most at 50 tokens a second, with a reader each", value: value, spread: best.delay, cpu: best.cpu,
		target: "p99 within 250 ms",
	})
	return nil
}

// giveWay gives a process the lowest priority. Linux keeps one for each thread, which new threads inherit.
func giveWay(pid int) error {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for i := 0; i < len(threads) && err == nil; i++ {
		id, _ := strconv.Atoi(threads[i].Name())
		err = syscall.Setpriority(syscall.PRIO_PROCESS, id, 19)
	}
	return err
}

// tryStreams has a cluster of its own, so that a try does not pay for the end of the one before.
func (b *bench) tryStreams(ctx context.Context, says *speaker, p *provider, n int) (got relayed, _ error) {
	r, err := b.start(ctx, 3, p.env...)
	if err != nil {
		return got, err
	}
	defer r.close()
	// A real provider and real readers do not wait for the nodes' cores. If these did, the row would measure them.
	for _, node := range r.Nodes {
		if err := giveWay(node.PID()); err != nil {
			return got, err
		}
	}
	err = r.profiled(ctx, func() (err error) {
		got, err = says.speak(ctx, r.asRelay(), n, b.runFor*3/5)
		return err
	})
	return got, err
}
