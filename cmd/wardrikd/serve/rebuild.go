package serve

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/wardrikd/wardrik"
)

// A disk that is damaged more than maxRebuilds times, each within rebuildWindow of the last, needs a person.
const (
	maxRebuilds   = 3
	rebuildWindow = time.Hour
)

// Serve runs a node until it fails or ctx ends. One that finds damage starts again, and so rebuilds itself.
func (c *Flags) Serve(ctx context.Context, log io.Writer, greet Greeter) error {
	cfg, err := c.config(log)
	if err != nil {
		return err
	}
	for rebuilds := 0; ; rebuilds++ {
		began := time.Now()
		err := c.serveOnce(ctx, cfg, greet)
		if time.Since(began) > rebuildWindow {
			rebuilds = 0
		}
		if !errors.Is(err, wardrik.ErrRebuild) || rebuilds == maxRebuilds || ctx.Err() != nil {
			return err
		}
		cfg.Logger.Error("the node has stopped, and starts again", "error", err)
	}
}
