//go:build linux

package work

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// Leader is a member that says that it leads, or nil if none does at once.
func (w *Work) Leader(ctx context.Context) *lab.Machine {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	members := w.lab.Members()
	answers := make(chan *lab.Machine, len(members))
	for _, m := range members {
		go func() {
			var view protocol.Readiness
			if w.fetch(ctx, m, "/readyz", &view) != nil || view.Role != "leader" {
				m = nil
			}
			answers <- m
		}()
	}
	for range members {
		if leader := <-answers; leader != nil {
			return leader
		}
	}
	return nil
}

// Whole returns nil if the cluster's members are the lab's, all live, and it can lose as many as its size allows.
func (w *Work) Whole(ctx context.Context) error {
	members := w.lab.Members()
	var survey protocol.Nodes
	if err := w.fetch(ctx, members[0], "/v1/deployment/nodes", &survey); err != nil {
		return err
	}
	for _, node := range survey.Nodes {
		if node.Status != "alive" && node.Status != "draining" {
			return fmt.Errorf("%s is %s", node.Name, node.Status)
		}
	}
	if len(survey.Nodes) != len(members) || survey.FailuresTolerated < (min(len(members), 5)-1)/2 {
		return fmt.Errorf("of %d machines, %d are members and %d may fail",
			len(members), len(survey.Nodes), survey.FailuresTolerated)
	}
	return nil
}

// Remove asks another member to end a machine's membership. It returns nil once that has been done.
func (w *Work) Remove(ctx context.Context, m *lab.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	op := w.record(w.exchange(ctx, w.lab.Members()[0],
		write(history.Op{Kind: "remove", Key: m.Name}, http.MethodDelete, nodePath(m, ""), nil)))
	if op.Outcome == history.OK || op.Status == http.StatusNotFound {
		return nil
	}
	return errors.New(op.Error)
}
