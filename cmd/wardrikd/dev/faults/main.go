//go:build linux

// Command faults runs a cluster of the built binary under faults, and checks that it kept its promises.
// docs/internals/testing.md describes it. It needs a wardrikd that was built with the tag faults.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/nemesis"
)

type options struct {
	binary, out, faults string
	seed                uint64
	nodes, clients      int
	duration, soak      time.Duration
	count, writes       int
	dense               bool
	keep                bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "wardrikd", "bin/wardrikd-faults", "the binary, built with -tags faults")
	flag.StringVar(&o.out, "out", "bin/faults-runs", "where a run that fails leaves its record")
	flag.BoolVar(&o.keep, "keep", false, "leave the record of a run that passes, too")
	flag.Uint64Var(&o.seed, "seed", 0, "fixes the schedule of work and faults (default: a new one)")
	flag.IntVar(&o.nodes, "nodes", 3, "the size of the cluster")
	flag.IntVar(&o.clients, "clients", 15, "how many clients talk to agents")
	flag.StringVar(&o.faults, "faults", "all,-long-partition",
		"which to inflict, or with - to leave out: all, "+strings.Join(nemesis.Names(), ", "))
	flag.BoolVar(&o.dense, "dense", false, "shorter faults, closer together, under lighter work")
	flag.DurationVar(&o.duration, "duration", time.Minute, "go on for at least this long")
	flag.IntVar(&o.count, "count", 0, "and until this many faults have been inflicted")
	flag.IntVar(&o.writes, "writes", 0, "and until this many writes have been acknowledged")
	flag.DurationVar(&o.soak, "soak", 0,
		"inflict nothing, and watch for this long whether the nodes' use of resources levels off")
	flag.Parse()
	if err := o.run(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func (o options) run() error {
	kinds, err := nemesis.Select(o.faults)
	switch {
	case err != nil:
		return err
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag", flag.Arg(0))
	case o.nodes < 3 || o.nodes > 9 || o.clients < 1:
		return errors.New("-nodes must be from 3 to 9, and -clients at least 1")
	}
	if _, err := os.Stat(o.binary); err != nil {
		return fmt.Errorf("-wardrikd: %w", err)
	}
	if err := errors.Join(lab.Isolate(), os.MkdirAll(o.out, 0o755)); err != nil {
		return err
	}
	if o.seed == 0 {
		o.seed = 1 + rand.Uint64N(1e9)
	}
	dir, err := os.MkdirTemp(o.out, fmt.Sprintf("seed-%d-nodes-%d-", o.seed, o.nodes))
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.soak > 0 {
		err = soak(ctx, o, dir)
	} else {
		err = trial(ctx, o, kinds, dir)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w\nThe record of seed %d is in %s", err, o.seed, dir)
	case o.keep:
		fmt.Println("The record is in", dir)
		return nil
	}
	return os.RemoveAll(dir)
}
