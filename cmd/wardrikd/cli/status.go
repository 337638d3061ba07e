package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/diagnosis"
)

// statusPatience outlasts an election, and is short enough for a person who is in a hurry.
const statusPatience = 3 * time.Second

type statusCommand struct{ clientFlags }

func (statusCommand) Help() string {
	return `Exits with 0 if all is well, 6 if something is wrong, and 3 if no node can serve. Without a quorum it shows each node's own view, so list them all:

	wardrikd status --url http://10.0.0.1:4747,http://10.0.0.2:4747,http://10.0.0.3:4747`
}

// statusReport has Cluster, or Views if no node could describe the cluster.
type statusReport struct {
	Healthy bool `json:"healthy"`
	diagnosis.Report
	Cluster *protocol.Nodes `json:"cluster,omitempty"`
	Views   []nodeView      `json:"views,omitempty"`
}

// nodeView is what the node at one URL says of itself, or why it says nothing.
type nodeView struct {
	URL string `json:"url"`
	*protocol.Readiness
	Error string `json:"error,omitempty"`
}

func (c *statusCommand) Run(ctx context.Context, term console, opts client.Options) error {
	// Asking all at once first keeps a frozen node from holding up the answer.
	views := askEachNode(ctx, opts)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var ready, unready, silent []string
	for _, view := range views {
		switch {
		case view.Readiness == nil:
			silent = append(silent, fmt.Sprintf("%s (%s)", view.URL, view.Error))
		case view.Ready:
			ready = append(ready, view.URL)
		default:
			unready = append(unready, view.URL)
		}
	}
	if len(silent) == len(views) {
		return protocol.Errorf(protocol.Unavailable, "no Wardrik node answers; tried %s", strings.Join(silent, ", "))
	}
	opts.URLs, opts.RetryFor = slices.Concat(ready, unready), statusPatience
	api, err := client.New(opts)
	if err != nil {
		return err
	}
	defer api.Close()
	limited, cancel := context.WithTimeout(ctx, 3*statusPatience)
	defer cancel()
	cluster, err := api.Nodes(limited)
	switch {
	case err == nil:
		return showCluster(term, cluster)
	case ctx.Err() == nil && (limited.Err() != nil || protocol.TypeOf(err) == protocol.Unavailable):
		return showViews(term, askEachNode(ctx, opts, views...))
	}
	return err
}

// askEachNode reads /readyz at each URL. Of earlier views, it keeps those of the nodes that gave none.
func askEachNode(ctx context.Context, opts client.Options, earlier ...nodeView) []nodeView {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	views := make([]nodeView, len(opts.URLs))
	var asking sync.WaitGroup
	for i, url := range opts.URLs {
		asking.Go(func() {
			views[i].URL = url
			api, err := client.New(client.Options{URLs: []string{url}, RootCAs: opts.RootCAs})
			if err == nil {
				defer api.Close()
				var own protocol.Readiness
				if own, err = api.Readiness(ctx); err == nil {
					views[i].Readiness = &own
					return
				}
			}
			views[i].Error = err.Error()
		})
	}
	asking.Wait()
	return append(views, slices.DeleteFunc(earlier, func(view nodeView) bool { return view.Readiness != nil })...)
}

func showCluster(term console, cluster protocol.Nodes) error {
	found := diagnosis.Of(cluster)
	err := term.result(statusReport{Healthy: len(found.Problems) == 0, Report: found, Cluster: &cluster}, func() {
		term.table(
			row{"Leader", cluster.Leader},
			row{"Failures tolerated", cluster.FailuresTolerated},
			row{"Capability level", max(cluster.Level, 1)}, // the first release reports none
			row{"Conversations", fmt.Sprintf("%d running, %d idle, %d parked, %d asleep",
				cluster.Running, cluster.Idle, cluster.Parked, cluster.Asleep)},
		)
		term.say("")
		nodeTable(term, cluster.Nodes)
		showDiagnosis(term, found)
	})
	lowLeader := func(n protocol.Node) bool { return n.Name == cluster.Leader && n.LowOnDisk }
	if err == nil && slices.ContainsFunc(cluster.Nodes, lowLeader) {
		return failure(exitUnwell, "the cluster takes no new work, because its leader is low on disk")
	}
	if err == nil && len(found.Problems) > 0 {
		return failure(exitUnwell, "the cluster serves, but has %s", count(len(found.Problems), "problem"))
	}
	return err
}

func nodeTable(term console, nodes []protocol.Node) {
	list(term, nodes, "There are no nodes.",
		row{"NODE", "STATUS", "ROLE", "VERSION", "LAG", "AGENTS", "FREE-DISK", "HTTP"}, func(n protocol.Node) row {
			if n.Status == "dead" { // its figures are from before
				return row{n.Name, n.Status, n.Role, n.Version, "", n.Agents, "", n.HTTP}
			}
			return row{n.Name, n.Status, n.Role, n.Version, n.Lag, n.Agents, byteSize(n.FreeDisk), n.HTTP}
		})
}

func showViews(term console, views []nodeView) error {
	found := diagnoseOutage(views)
	if err := term.result(statusReport{Report: found, Views: views}, func() {
		list(term, views, "", row{"URL", "NODE", "READY", "ROLE", "LAST-LEADER", "APPLIED", "PEERS"},
			func(v nodeView) row {
				if v.Readiness == nil {
					return row{v.URL, "", "silent", "", "", "", ""}
				}
				return row{v.URL, v.Name, v.Ready, v.Role, v.Leader, v.AppliedIndex, v.Peers}
			})
		showDiagnosis(term, found)
	}); err != nil {
		return err
	}
	return failure(exitUnavailable, "no node that answers is in touch with a quorum")
}
