package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"time"
)

// relayCost compares the CPU that a token costs three nodes with what it costs nginx to pass the same chunk on.
func relayCost(ctx context.Context, b *bench) error {
	var says speaker
	maker, err := b.serveProvider(&says)
	if err != nil {
		return err
	}
	defer maker.close()
	if err := b.compareRelays(ctx, &says, maker, "TLS"); err != nil {
		return err
	}
	// A model that is served next door has neither TLS nor HTTP/2.
	local := &provider{Server: httptest.NewServer(&says)}
	defer local.close()
	local.env = []string{"OPENAI_BASE_URL=" + local.URL + "/v1", "OPENAI_API_KEY=bench"}
	return b.compareRelays(ctx, &says, local, "plain HTTP")
}

func (b *bench) compareRelays(ctx context.Context, says *speaker, p *provider, over string) error {
	r, err := b.start(ctx, 3, p.env...)
	if err != nil {
		return err
	}
	defer r.close()
	nginx, stop, err := b.startNginx(ctx, p.URL)
	if err == nil {
		defer stop()
	} else if !errors.Is(err, exec.ErrNotFound) {
		return err
	}
	n := b.count(100)
	var ours, theirs []relayed
	for range b.repeats {
		var got relayed
		if err := r.profiled(ctx, func() (err error) {
			got, err = says.speak(ctx, r.asRelay(), n, b.runFor)
			return err
		}); err != nil {
			return err
		}
		ours = append(ours, got)
		if stop != nil {
			if got, err = says.speak(ctx, nginx, n, b.runFor); err != nil {
				return fmt.Errorf("through nginx: %w", err)
			}
			theirs = append(theirs, got)
		}
	}
	if err := pause(ctx, b.runFor/10); err != nil { // for the last answers' commits
		return err
	}
	resting, err := r.costOf(func() error { return pause(ctx, b.runFor/2) })
	if err != nil {
		return err
	}
	cluster := medianLine(ours, fmt.Sprintf("A token of %d answers over %s", n, over))
	cluster.value, cluster.target = "no ratio", "nginx is not on PATH"
	if theirs != nil {
		base := medianLine(theirs, fmt.Sprintf("A token of %d answers over %s, by nginx", n, over))
		b.print(base)
		cluster.value, cluster.target = ratio(cluster.cpu, base.cpu), "at most 3.5× nginx's CPU"
	}
	b.print(cluster)
	tokens := max(n*int(resting.elapsed/speakGap), 1)
	b.print(line{what: "Of that, what the nodes spend when idle", cpu: resting.cpuEach(tokens)})
	return nil
}

func medianLine(runs []relayed, what string) line {
	return line{what: what, cpu: median(runs, func(r relayed) time.Duration { return r.cpu }), spread: spread{
		p50: median(runs, func(r relayed) time.Duration { return r.delay.p50 }),
		p99: median(runs, func(r relayed) time.Duration { return r.delay.p99 }),
	}}
}
