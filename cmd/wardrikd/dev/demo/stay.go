package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/wardrikd/wardrik/http/ui"
)

// stay keeps the cluster and its worker up until ctx ends, with a refund left for a person to approve.
func (d *demo) stay(ctx context.Context, dir string) error {
	tokenFile := filepath.Join(dir, "token")
	if err := os.WriteFile(tokenFile, []byte(d.token+"\n"), 0o600); err != nil {
		return err
	}
	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worker.Go(func() { stop(d.clients["c"].Serve(ctx, new(shop).tool())) })
	if err := d.awaitTools(ctx); err != nil {
		return err
	}
	if err := d.ask(ctx, "c", d.script.refund); err != nil {
		return err
	}
	fmt.Printf(
		"\nThe cluster stays up, and another refund waits for you.\n\n   Dashboard  %s\n   Token      cat %s\n\n",
		d.cluster.Node("c").URL()+ui.Path, tokenFile)
	fmt.Printf("Watch what `kill -9 %d` does to node a. Ctrl-C stops everything.\n", d.cluster.Node("a").PID())
	<-ctx.Done()
	return context.Cause(ctx)
}
