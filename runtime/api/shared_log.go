package api

import (
	"context"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// sharedLog commits a command about an agent on its org's share of the log's bytes. The deployment's own
// commands are never held back.
type sharedLog struct {
	store.Log
	admission *admit.Control
}

func (l sharedLog) Commit(ctx context.Context, cmd *fsm.Command) (fsm.Result, error) {
	if agent, found := agentOf(cmd); found {
		leave, err := l.admission.EnterLog(ctx, agent.Org(), cmd.WriteBytes())
		if err != nil {
			return fsm.Result{}, err
		}
		defer leave()
	}
	return l.Log.Commit(ctx, cmd)
}

// agentOf relies on every change to an agent checking that it has not been forgotten.
func agentOf(cmd *fsm.Command) (protocol.AgentID, bool) {
	for _, check := range cmd.Checks {
		if id, found := strings.CutPrefix(check.Key, rows.Agents); found {
			return protocol.AgentID(id), true
		}
	}
	return "", false
}
