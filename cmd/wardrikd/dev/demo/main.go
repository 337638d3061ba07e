// Command demo shows what Wardrik does, with three real daemons on loopback.
// `make demo` runs it, and MODEL=provider:model gives it a real model.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

const timeLimit = 5 * time.Minute

func main() {
	binary := flag.String("wardrikd", "bin/wardrikd", "the daemon to run")
	stay := flag.Bool("stay", false, "keep the cluster up at the end, to look at its dashboard")
	flag.Parse()
	// SIGPIPE is here so that `make demo | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP,
		syscall.SIGPIPE)
	defer stop()
	switch err := run(ctx, *binary, cmp.Or(os.Getenv("MODEL"), echoModel), *stay); {
	case ctx.Err() != nil:
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(untilStopped context.Context, binary, model string, stay bool) error {
	ctx, cancel := context.WithTimeout(untilStopped, timeLimit)
	defer cancel()
	dir, err := os.MkdirTemp("", "wardrik-demo-")
	if err != nil {
		return err
	}
	defer fmt.Println("\nThe nodes are stopped, and their data is removed.")
	defer os.RemoveAll(dir)
	cluster, err := loopback.New(binary, dir)
	if err != nil {
		return err
	}
	defer cluster.Close()
	// The nodes get the providers' keys, but nothing meant for a real node.
	cluster.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WARDRIK_") })

	d := &demo{cluster: cluster, model: model, script: scriptFor(model)}
	defer d.stopFollowing()
	for i, step := range d.steps() {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	if stay {
		d.stopFollowing()
		return d.stay(untilStopped, dir)
	}
	return nil
}
