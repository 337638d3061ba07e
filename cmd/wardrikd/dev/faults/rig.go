//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/work"
)

// rig is a whole cluster, with work that has not begun.
type rig struct {
	lab      *lab.Lab
	work     *work.Work
	recorder *history.Recorder
	timeline *os.File
}

// withRig lends a rig to use, and takes it down again.
func withRig(ctx context.Context, o options, cfg lab.Config, use func(*rig) error) (err error) {
	r := &rig{recorder: history.NewRecorder()}
	if r.timeline, err = os.Create(filepath.Join(cfg.Dir, "timeline.txt")); err != nil {
		return err
	}
	defer r.timeline.Close()
	fmt.Fprintf(r.timeline, "faults %s -seed=%d\n", strings.Join(os.Args[1:], " "), o.seed)
	cfg.Binary, cfg.Nodes = o.binary, o.nodes
	if r.lab, err = lab.New(cfg); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.lab.Close()) }()
	token, err := r.lab.Form(ctx)
	if err != nil {
		return err
	}
	if r.work, err = work.New(ctx, o.seed, r.lab, token, r.recorder); err != nil {
		return err
	}
	defer r.work.Close()
	if err := lab.Await(ctx, "the cluster to form", func() error { return r.work.Whole(ctx) }); err != nil {
		return err
	}
	return use(r)
}

// note adds to the timeline, with the time as the nodes' logs give it, as the history does, and in writes.
func (r *rig) note(format string, args ...any) {
	fmt.Fprintf(r.timeline, "%s %8.3fs %7d  %s\n",
		time.Now().Format("15:04:05.000"), r.recorder.Now().Seconds(), r.work.Writes(), fmt.Sprintf(format, args...))
}
