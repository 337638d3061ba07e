package main

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// withSubagent calls the model, a subagent that takes a turn, and the model again.
var withSubagent = work{
	definition: `{"model":"test:echo","subagents":{"helper":{"agent":"bench/helper"}}}`,
	content:    `/call subagents__helper {\"content\":\"` + answer + `\"}`,
	answered:   []byte(answer + `\",`),
}

// subagent compares the two kinds of turn on one cluster, by CPU under load and by the time that one client waits.
func subagent(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	if _, err := r.admin.Define(ctx, "bench/helper", protocol.Definition{Model: "test:echo"}); err != nil {
		return err
	}
	var loaded, alone [2]result
	if loaded[0], loaded[1], err = r.alternate(ctx, echoed, withSubagent, fullLoad); err != nil {
		return err
	}
	if alone[0], alone[1], err = r.alternate(ctx, echoed, withSubagent, 1); err != nil {
		return err
	}
	b.print(loaded[0].line("Turns with test:echo, 64 clients", ""))
	b.print(loaded[1].line("Turns with a subagent, 64 clients", ""))
	b.print(line{what: "Their CPU, in those turns", value: ratio(loaded[1].cpu, loaded[0].cpu), target: "3×"})
	b.print(line{
		what: "Their p50 alone, in those turns", value: ratio(alone[1].p50, alone[0].p50), spread: alone[1].spread,
		target: "3×",
	})
	return nil
}
