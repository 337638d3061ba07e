package admit

import (
	"context"
	"runtime"
	"time"
)

const (
	// smallWrite is what a request may bring to the log on the strength of its place at a Gate alone.
	smallWrite = 16 << 10
	// The bytes of larger requests that may be on their way to the log: one org's, and everyone's.
	logBytesPerOrg, logBytes = 1 << 20, 4 << 20
	// largePatience is how many times longer a large request waits for its turn than a small one.
	largePatience = 5

	searchesPerOrg, searches   = 8, 64
	longReadsPerOrg, longReads = 32, 512
	socketsPerToken, sockets   = 512, 1024
)

func (c *Control) openLanes(l Limits) {
	contended := func(org string) bool { return c.Contended != nil && c.Contended(org) }
	cores := int64(runtime.GOMAXPROCS(0))
	c.LogBytes = newLane(logBytes, logBytesPerOrg, contended)
	c.LogBytes.nodes = func() int { return c.Nodes() }
	c.Cores = newLane(max(cores*3/4, 1), max(cores/2, 1), contended)
	c.Unsent = newLane(2*l.BodyBytes, l.BodyBytes/2, nil)
	c.LongReads = newLane(longReads, longReadsPerOrg, nil)
	c.Searches = newLane(searches, searchesPerOrg, nil)
}

// EnterLog waits until an org may send the log a request of that size. Unless it fails, call leave once the
// request has been committed.
func (c *Control) EnterLog(ctx context.Context, org string, bytes int) (leave func(), err error) {
	if bytes <= smallWrite {
		return func() {}, nil
	}
	return c.enterOrRefuse(ctx, c.LogBytes, "large writes", org, int64(bytes))
}

// EnterLongRead waits for a place among an org's long reads. Unless it fails, call leave once.
func (c *Control) EnterLongRead(ctx context.Context, org string) (leave func(), err error) {
	return c.enterOrRefuse(ctx, c.LongReads, "long reads", org, 1)
}

func (c *Control) enterOrRefuse(ctx context.Context, lane *Lane, what, org string, n int64) (leave func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, largePatience*c.patience, tooMany(what))
	defer cancel()
	return lane.Enter(ctx, org, n)
}

// HoldOff delays a refusal that would otherwise be instant, for as long as one at a Gate takes.
func (c *Control) HoldOff(ctx context.Context) {
	select {
	case <-time.After(c.patience):
	case <-ctx.Done():
	}
}

// TakeSocket counts a worker's socket against its org and its token. Unless it fails, call release once.
func (c *Control) TakeSocket(org, token string) (release func(), err error) {
	if err := c.socketsByToken.takeUpTo(token, socketsPerToken); err != nil {
		return nil, err
	}
	if err := c.Sockets.Take(org, 1); err != nil {
		c.socketsByToken.Release(token, 1)
		return nil, err
	}
	return func() {
		c.Sockets.Release(org, 1)
		c.socketsByToken.Release(token, 1)
	}, nil
}
