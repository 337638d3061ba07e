package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
)

// sleepers is the group of agents that fill makes.
const sleepers = "bench/sleeper"

// sleepsAtOnce falls asleep as soon as it has nothing to do.
var sleepsAtOnce = work{definition: `{"model":"` + instantModel + `","idle_timeout":0.001}`, content: answer}

// sleepersTemplate has two versions, each of which does the same.
const sleepersTemplate = "bench/base"

var followsTemplate = work{definition: `{"template":"` + sleepersTemplate + `"}`, content: answer}

// fillFleet is fill for agents that follow sleepersTemplate.
func (r *rig) fillFleet(ctx context.Context, agents int) error {
	for _, instructions := range []string{"First.", "Second."} {
		d := protocol.Definition{Model: instantModel, Instructions: instructions}
		d.IdleTimeout = new(protocol.Limit(0.001))
		if _, err := r.admin.PutTemplate(ctx, sleepersTemplate, d, false); err != nil {
			return err
		}
	}
	return r.fill(ctx, followsTemplate, agents)
}

// fill defines agents, gives each a turn, and returns once all of them sleep.
func (r *rig) fill(ctx context.Context, w work, agents int) error {
	if err := r.each(ctx, agents,
		func(c *conn, i int) error { return w.step(c, sleepers, i*turnsPerAgent) }); err != nil {
		return err
	}
	return r.awaitAsleep(ctx, agents)
}

func (r *rig) awaitAsleep(ctx context.Context, agents int) error {
	return r.awaitNodes(ctx, fmt.Sprint(agents, " agents to sleep"), func(view protocol.Nodes) bool {
		return view.Asleep == agents
	})
}

// startWithSleepers returns three nodes with sleeping agents. One node alone defines them, which spares two
// replicas and all forwarding, and then two join it. That node's directory is made only once.
func (b *bench) startWithSleepers(ctx context.Context, agents int) (*rig, error) {
	kept := filepath.Join(b.keep, fmt.Sprint("asleep-", agents))
	key, err := os.ReadFile(kept + ".key")
	if errors.Is(err, fs.ErrNotExist) {
		key, err = b.fillAlone(ctx, agents, kept)
	}
	if err != nil {
		return nil, err
	}
	r, err := b.prepare()
	if err != nil {
		return nil, err
	}
	r.Key = string(key)
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for i := range 3 {
		n, err := r.Add(fmt.Sprint("n", i+1))
		if err == nil && i == 0 {
			err = os.CopyFS(n.Data, os.DirFS(kept))
			syscall.Sync() // or the copy would reach the disk during the measurements
		}
		if err != nil {
			return nil, err
		}
		if err := n.Start(); err != nil {
			return nil, err
		}
		if err := n.AwaitReady(ctx); err != nil {
			return nil, err
		}
	}
	if r.token, err = loopback.Output(ctx, []string{"WARDRIK_KEY=" + r.Key}, b.binary, "token", "bootstrap", "--rpc",
		r.Nodes[0].RPC); err != nil {
		return nil, err
	}
	if err := r.awaitVoters(ctx); err != nil {
		return nil, err
	}
	return r, r.awaitAsleep(ctx, agents)
}

// fillAlone leaves a stopped node's directory at kept, and then its key beside that.
func (b *bench) fillAlone(ctx context.Context, agents int, kept string) (key []byte, _ error) {
	r, err := b.start(ctx, 1)
	if err != nil {
		return nil, err
	}
	defer r.close()
	var spent cost
	if err := r.profiled(ctx, func() (err error) {
		spent, err = r.costOf(func() error { return r.fillFleet(ctx, agents) })
		return err
	}); err != nil {
		return nil, err
	}
	u, err := r.usage()
	if err != nil {
		return nil, err
	}
	b.print(line{
		what:  fmt.Sprintf("One node makes %d agents with a turn each, in %s at most", agents, mebibytes(u.peak)),
		value: span(spent.elapsed), cpu: spent.cpuEach(agents),
	})
	n := r.Nodes[0]
	if err := n.Signal(syscall.SIGTERM); err != nil {
		return nil, err
	}
	if code := n.ExitCode(); code != 0 {
		return nil, fmt.Errorf("node %s stopped with exit code %d", n.Name, code)
	}
	if err := cmp.Or(os.RemoveAll(kept), os.CopyFS(kept, os.DirFS(n.Data))); err != nil {
		return nil, err
	}
	return []byte(r.Key), os.WriteFile(kept+".key", []byte(r.Key), 0o600)
}
