package server

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

const (
	// Each poll costs commits, so the pause between two grows to a tenth of the task's age, and up to slowestPoll.
	// That keeps the task's session from being closed as idle.
	slowestPoll = 5 * time.Minute
	// afterFailure is the shortest pause after a poll that had no answer.
	afterFailure = 2 * time.Second
)

// Poll asks once about the task that a handle names. A server that does not answer may still be
// working, so the outcome is then Awaiting. If it no longer has the task, the call may have run.
func (p *Pool) Poll(
	ctx context.Context, name string, config protocol.Server, handle string, secrets []string,
) tool.Outcome {
	s := p.use(name, config)
	defer p.release(s)
	var outcome tool.Outcome
	err := s.withTask(ctx, handle, func(ctx context.Context, open *session.Session, task session.Task) (err error) {
		outcome, err = open.Poll(ctx, task, secrets)
		return err
	})
	switch {
	case errors.Is(err, session.ErrTaskLost):
		return session.Failed(s.explain(err))
	case err != nil:
		outcome = pollLater(handle)
		outcome.Unauthorized = errors.Is(err, ErrUnauthorized)
	}
	outcome.Outside = !config.Trusted
	return outcome
}

// CancelTask asks a server to stop the task that a handle names.
func (p *Pool) CancelTask(ctx context.Context, name string, config protocol.Server, handle string) {
	s := p.use(name, config)
	defer p.release(s)
	_ = s.withTask(ctx, handle, func(ctx context.Context, open *session.Session, task session.Task) error {
		open.CancelTask(ctx, task)
		return nil
	})
}

func pollLater(handle string) tool.Outcome {
	return tool.Outcome{Fate: tool.Awaiting, Handle: handle, CheckAfter: new(afterFailure)}
}

// withTask makes a request about a task in the session that made it or, if that has ended, in this node's own.
func (s *server) withTask(
	ctx context.Context, handle string, request func(context.Context, *session.Session, session.Task) error,
) error {
	var task session.Task
	if json.Unmarshal([]byte(handle), &task) != nil {
		return session.ErrTaskLost
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.pool.limits.list, errTimedOut)
	defer cancel()
	if task.Session != "" && len(s.config.Command) == 0 {
		t, err := joinHTTP(s.config, s.pool.opts.Client, task.Session)
		if err != nil {
			return err
		}
		joined := session.Join(t, s.sessionOptions())
		defer joined.Close()
		err = request(ctx, joined, task)
		if !errors.Is(err, errForgotten) {
			return err
		}
	}
	return s.inSession(ctx, func(open *session.Session) error { return request(ctx, open, task) })
}

// poll checks on a call's task, with its principal's account if the server takes one.
func (v visit) poll(ctx context.Context, call source.Call) tool.Outcome {
	outcome := pollLater(call.Handle)
	v.withAccount(ctx, func(config protocol.Server) (refused bool) {
		outcome = v.Pool.Poll(ctx, v.name, config, call.Handle, credentials(config, v.stored))
		return outcome.Unauthorized
	})
	if outcome.CheckAfter != nil {
		outcome.CheckAfter = new(max(*outcome.CheckAfter, min(call.Waited/10, slowestPoll)))
	}
	return outcome
}

// withAccount does nothing while the principal is signed out. They may sign in again before the call's deadline.
func (v visit) withAccount(ctx context.Context, use func(protocol.Server) (refused bool)) {
	if v.config.OAuth == "" {
		use(v.config)
		return
	}
	_ = v.SignIns.Use(ctx, v.account(), func(token string) bool { return use(v.withToken(token)) })
}
