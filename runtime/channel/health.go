package channel

import (
	"context"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	checkInterval = time.Minute
	// recheckInterval is the least time between checks, and the time between those that fail.
	recheckInterval = time.Second
)

// watchToken keeps the channel's row true to what the service says of the token.
func (l *link) watchToken(ctx context.Context) {
	for retry := recheckInterval; ctx.Err() == nil; {
		self, problem := l.checkToken(ctx)
		err := l.report(ctx, func(health *rows.ChannelHealth) {
			health.Problem = problem
			if self.Workspace != "" {
				health.Workspace, health.Bot = self.Workspace, self.Bot
			}
		})
		if err != nil || problem != "" {
			sleep(ctx, retry)
			retry = min(2*retry, lastRetry)
			continue
		}
		retry = recheckInterval
		sleep(ctx, recheckInterval)
		select {
		case <-l.doubt:
		case <-time.After(checkInterval):
		case <-ctx.Done():
		}
	}
}

func (l *link) checkToken(ctx context.Context) (self Identity, problem string) {
	if l.broken != nil {
		return self, l.broken.Error()
	}
	self, err := l.service.Identify(ctx)
	switch {
	case err != nil:
		return self, "its token does not work: " + err.Error()
	case len(self.MissingScopes) > 0:
		return self, "its token lacks these scopes: " + strings.Join(self.MissingScopes, ", ")
	}
	return self, ""
}

// suspect has the token checked after a failure, which it passes on.
func (l *link) suspect(err error) error {
	if err != nil {
		select {
		case l.doubt <- struct{}{}:
		default:
		}
	}
	return err
}

// report writes only what has changed.
func (l *link) report(ctx context.Context, change func(*rows.ChannelHealth)) error {
	return l.commit(ctx, func(tx *rows.Tx) error {
		var health rows.ChannelHealth
		tx.Load(l.name.Health(), &health)
		before := health
		change(&health)
		if health != before && ctx.Err() == nil {
			tx.Save(l.name.Health(), health)
		}
		return nil
	})
}

// holdSocket opens a socket again each time that it closes.
func (l *link) holdSocket(ctx context.Context) {
	note := func(node, problem string) {
		_ = l.report(ctx, func(health *rows.ChannelHealth) { // it fails only as this node stops leading
			health.Node, health.SocketProblem = node, problem
		})
	}
	for wait := firstRetry; ctx.Err() == nil; sleep(ctx, wait) {
		self := l.self()
		if self.Workspace == "" {
			continue
		}
		wait = min(2*wait, lastRetry)
		err := contained(func() error {
			return l.service.Listen(ctx, self, func() {
				wait = firstRetry
				note(l.Node.Health().Name, "")
			}, l.enqueue)
		})
		if err != nil {
			note("", "its socket is closed: "+err.Error())
		}
	}
}
