package main

import (
	"context"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

var (
	// withTool calls the model, a tool that changes things, and the model again.
	withTool = work{
		definition: `{"model":"` + instantModel + `","tools":["workers/*"],"policy":{"allow":["*"]}}`,
		content:    strings.Repeat("m", 100),
	}
	// echoedWithTool does the same with the model in the node.
	echoedWithTool = work{
		definition: `{"model":"test:echo","tools":["workers/*"],"policy":{"allow":["*"]}}`,
		content:    strings.Repeat("m", 100) + `\n/call workers__act {}`,
	}
)

func tools(ctx context.Context, b *bench) error {
	r, err := b.startSweeping(ctx, 3)
	if err != nil {
		return err
	}
	stop, err := r.startWorker(ctx)
	defer stop()
	if err != nil {
		return err
	}
	got, err := r.medians(ctx, withTool, fullLoad)
	if err != nil {
		return err
	}
	b.print(got.line("Turns with a worker's tool, 64 clients", ""))
	if got, err = r.medians(ctx, echoedWithTool, fullLoad); err != nil {
		return err
	}
	b.print(got.line("The same with test:echo", "6× the peer's rate"))
	if got, err = r.glance(ctx, withTool, 1); err == nil {
		b.print(got.line("Turns with a worker's tool, one client, one short run", ""))
	}
	return err
}

// startWorker connects one worker to one node, and returns once its tool is on offer.
func (r *rig) startWorker(ctx context.Context) (stop func(), _ error) {
	return r.serveTool(ctx, func(context.Context, struct{}) (string, error) { return answer, nil })
}

// serveTool is startWorker for a tool that does as act does.
func (r *rig) serveTool(
	ctx context.Context, act func(context.Context, struct{}) (string, error),
) (stop func(), _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		cancel(r.admin.Serve(ctx, client.NewTool("act", "Answers at once.", act)))
	}()
	stop = func() {
		cancel(nil)
		<-ended
	}
	const agent = "bench/tools"
	if _, err := r.admin.Define(ctx, agent,
		protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}}); err != nil {
		return stop, err
	}
	return stop, await(ctx, "the worker's tool", func() (bool, error) {
		view, err := r.admin.Definition(ctx, agent)
		return len(view.Missing) == 0, err
	})
}
