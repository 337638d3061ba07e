package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	defaultRetryFor = 30 * time.Second
	// firstRetryFor is short because a cluster that has never answered is more often a wrong address.
	firstRetryFor = 2 * time.Second
)

// outage is a failure of one node, which another node or a later try may not share.
type outage struct{ cause error }

// Error gives the innermost cause: the ones around it only repeat the address.
func (o *outage) Error() string {
	cause := o.cause
	if errors.Is(cause, context.DeadlineExceeded) {
		return "no answer in time"
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return cause.Error()
}

// unsent reports whether the request certainly reached no one.
func (o *outage) unsent() bool {
	failure, ok := errors.AsType[*net.OpError](o.cause)
	return ok && failure.Op == "dial"
}

func isOutage(err error) bool {
	_, ok := errors.AsType[*outage](err)
	return ok
}

// asOutage marks a node's own error as an outage, if it is one.
func asOutage(err *protocol.Error) error {
	if err.Type == protocol.Unavailable {
		return &outage{err}
	}
	return err
}

// failover calls try with each node in turn, round after round, until it ends
// in anything but an outage or the time for retries is spent.
func (c *Client) failover(ctx context.Context, try func(node string) error) error {
	var failures []string
	var since time.Time // of the first failure, since the wait before it may have been a healthy one
	for round := 0; ; round++ {
		failures = failures[:0]
		first := int(c.preferred.Load())
		for i := range c.urls {
			index := (first + i) % len(c.urls)
			err := try(c.urls[index])
			switch {
			case err != nil && ctx.Err() != nil:
				return ctx.Err()
			case !isOutage(err):
				c.preferred.Store(int64(index))
				return err
			case since.IsZero():
				since = time.Now()
			}
			failures = append(failures, fmt.Sprintf("%s (%v)", c.urls[index], err))
		}
		if time.Since(since) >= c.retryLimit() {
			return protocol.Errorf(
				protocol.Unavailable,
				"no Wardrik node could serve the request; tried %s",
				strings.Join(failures, ", "),
			)
		}
		if err := pause(ctx, round); err != nil {
			return err
		}
	}
}

func (c *Client) retryLimit() time.Duration {
	switch {
	case c.retryFor != 0:
		return c.retryFor
	case c.reached.Load():
		return defaultRetryFor
	}
	return firstRetryFor
}

// passOver makes the node after this one the first to be tried.
func (c *Client) passOver(node string) {
	if index := c.preferred.Load(); c.urls[index] == node {
		c.preferred.CompareAndSwap(index, (index+1)%int64(len(c.urls)))
	}
}

// pause waits longer after each failure, up to a second, and by chance so that clients spread out.
func pause(ctx context.Context, failures int) error {
	longest := min(50*time.Millisecond<<min(failures, 5), time.Second)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(longest/2 + rand.N(longest/2)):
		return nil
	}
}
