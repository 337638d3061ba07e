// Command bench measures a built wardrikd, as clusters of real processes on
// loopback, and prints a table. Each row has a file, and a new cluster. It reads
// the nodes' memory and CPU time from /proc, so it needs Linux.
//
// It is internal to Wardrik and may change in any release.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A row is one experiment. It fails if the cluster gives a wrong answer or breaks a promise, never for being slow.
type row struct {
	name string
	run  func(context.Context, *bench) error
}

var rows = []row{
	{"idle", idle},
	{"turns", turns},
	{"echo", echo},
	{"latency", latency},
	{"tools", tools},
	{"subagent", subagent},
	{"memory", memorySearch},
	{"failover", failover},
	{"waiting", waiting},
	{"awaiting", awaiting},
	{"history", history},
	{"token", token},
	{"relay", relayCost},
	{"streams", streams},
	{"move", move},
	{"drain", drain},
	{"due", due},
	{"five", five},
	{"overload", overload},
	{"neighbours", neighbours},
	{"cold", cold},
	{"sleeping", sleeping},
	{"rollout", rollout},
	{"fleet", fleet},
	{"steady", steady},
}

// bench is what a row is given: the flags, and a place for its clusters and its lines.
type bench struct {
	binary, profiles, keep string
	scale                  float64
	runFor, steadyFor      time.Duration
	repeats                int

	row, dir string
	rigs     []*rig
	// provider serves the nodes of a row that starts none of its own.
	provider *provider
}

func main() {
	var b bench
	var all []string
	for _, r := range rows {
		all = append(all, r.name)
	}
	flag.StringVar(&b.binary, "wardrikd", "bin/wardrikd", "the `binary` to measure")
	picked := flag.String("rows", strings.Join(all, ","), "the `names` of the rows to measure")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies each count of agents, turns and samples")
	flag.DurationVar(&b.runFor, "run", 10*time.Second, "the length of one run under load")
	flag.IntVar(&b.repeats, "repeats", 3, "how many runs a median is taken from")
	flag.DurationVar(&b.steadyFor, "steady", 10*time.Minute, "the length of the row steady")
	flag.StringVar(&b.profiles, "profiles", "", "a `directory` for each node's CPU and heap profiles")
	flag.StringVar(&b.keep, "keep", "", "a `directory` that keeps the sleeping agents for the next time")
	flag.Parse()

	// The nodes need the cores more than this program needs a small heap.
	debug.SetGCPercent(800)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.measure(ctx, strings.Split(*picked, ","))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) measure(ctx context.Context, names []string) error {
	if flag.NArg() > 0 || b.scale <= 0 || b.runFor <= 0 || b.steadyFor <= 0 || b.repeats < 1 {
		return errors.New("it takes only flags, and each number must be above zero; see -help")
	}
	var picked []row
	for _, name := range names {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
		if i < 0 {
			return fmt.Errorf("-rows: there is no row %q; -help lists them", name)
		}
		picked = append(picked, rows[i])
	}
	if b.keep == "" {
		dir, err := os.MkdirTemp("", "wardrik-sleepers-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		b.keep = dir
	}
	printHeading()
	var failed []string
	for _, r := range picked {
		if err := b.measureRow(ctx, r); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "%s failed: %v\n", r.name, err)
			failed = append(failed, r.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these rows failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

func (b *bench) measureRow(ctx context.Context, r row) (err error) {
	b.row, b.rigs = r.name, nil
	if b.dir, err = os.MkdirTemp("", "wardrik-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.provider, err = b.newProvider(func(func(string), <-chan struct{}) {}); err != nil {
		return err
	}
	defer b.provider.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = r.run(ctx, b)
	for _, rig := range b.rigs {
		if err != nil {
			err = fmt.Errorf("%w%s", err, rig.complaints())
		}
		rig.close()
	}
	return err
}

// count scales a row's full size.
func (b *bench) count(full int) int { return max(int(float64(full)*b.scale), 1) }
