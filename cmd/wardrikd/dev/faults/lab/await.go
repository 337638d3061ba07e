//go:build linux

package lab

import (
	"context"
	"fmt"
	"time"
)

// Patience is how long a cluster with no faults may take over anything. It is generous, for a loaded machine.
const Patience = 90 * time.Second

// Await polls until try succeeds. After Patience, it returns what try last said.
func Await(ctx context.Context, what string, try func() error) error {
	limit := time.Now().Add(Patience)
	for {
		err := try()
		switch {
		case err == nil:
			return nil
		case time.Now().After(limit):
			return fmt.Errorf("waited %v for %s: %w", Patience, what, err)
		case !Sleep(ctx, 50*time.Millisecond):
			return fmt.Errorf("stopped waiting for %s: %w", what, err)
		}
	}
}

// Sleep reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
