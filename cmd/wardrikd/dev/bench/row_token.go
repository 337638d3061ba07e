package main

import (
	"context"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// tokenGap is the pause between tokens, as from a fast model.
const tokenGap = 5 * time.Millisecond

// token times each token of an answer, from the provider's write to a reader on a node that is not the owner.
func token(ctx context.Context, b *bench) error {
	tokens := make(chan string)
	p, err := b.newProvider(func(send func(string), done <-chan struct{}) {
		for {
			select {
			case text := <-tokens:
				send(text)
			case <-done:
				return
			}
		}
	})
	if err != nil {
		return err
	}
	defer p.close()
	r, err := b.start(ctx, 3, p.env...)
	if err != nil {
		return err
	}
	turn, err := r.glance(ctx, plain, 1)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	target := protocol.Target{Agent: "bench/token"}
	defined, err := r.admin.Define(ctx, target.Agent, protocol.Definition{Model: "openai:bench"})
	if err != nil {
		return err
	}
	if defined.Node == nil {
		return fmt.Errorf("%s is asleep after it was defined", target.Agent)
	}
	stream, err := r.connect(ctx, r.index(*defined.Node)+1).follow("/v1/agents/bench/token/events")
	if err != nil {
		return err
	}
	if _, err := r.admin.Ask(ctx, target, protocol.Ask{Content: answer}); err != nil {
		return err
	}
	// The first token also waits for the call to begin, and is not counted.
	times := make([]time.Duration, 1+b.count(1000))
	if err := r.profiled(ctx, func() (err error) {
		for i := 0; i < len(times) && err == nil; i++ {
			time.Sleep(tokenGap)
			text, began := fmt.Sprintf("token%d ", i), time.Now()
			select {
			case tokens <- text:
			case <-ctx.Done():
			}
			err = awaitLine(stream, text)
			times[i] = time.Since(began)
		}
		return err
	}); err != nil {
		return err
	}
	got := spreadOf(times[1:])
	b.print(turn.line("Plain turns, one client, one short run", ""))
	b.print(line{
		what: "A token reaches a reader on another node", value: ratio(got.p50, turn.p50), spread: got,
		target: "under 0.5× a turn",
	})
	return nil
}
