//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/check"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

const (
	soakSamples = 360
	mebibyte    = 1 << 20
	diskMetric  = "disk" // measured from outside
)

// gauge is something that a node must not use ever more of.
type gauge struct {
	name, metric string
	unit         float64
	slack        float64 // in units: growth that is noise
}

var gauges = []gauge{
	{"resident MiB", "process_resident_memory_bytes", mebibyte, 4},
	{"heap MiB", "go_memstats_heap_inuse_bytes", mebibyte, 2},
	{"goroutines", "go_goroutines", 1, 10},
	{"open files", "process_open_fds", 1, 5},
	{"disk MiB", diskMetric, mebibyte, 2},
}

// series is one gauge of one node.
type series struct {
	node *lab.Machine
	gauge
}

// soak runs a light load with no faults, and reports whether what the nodes use levels off.
func soak(ctx context.Context, o options, dir string) error {
	// The default log would take most of an hour to reach its full length at this load.
	cfg := lab.Config{Dir: dir, Flags: []string{"--snapshot-threshold=4096", "--trailing-logs=4096"}}
	cfg.Env = []string{"FAULTS_REPEAT_WINDOW=30s"} // and receipts would take a day to begin to expire
	return withRig(ctx, o, cfg, func(r *rig) error {
		if err := r.work.StartSoak(o.clients); err != nil {
			return err
		}
		samples, began := map[series][]float64{}, time.Now()
		for taken, before := 0, 0; time.Since(began) < o.soak || taken < 4; taken++ {
			lab.Sleep(ctx, max(o.soak/soakSamples, time.Second))
			if err := sample(ctx, r, samples); err != nil {
				return err
			}
			if taken%30 == 29 { // an idle node would be level too
				if r.work.Writes() == before {
					return errors.New("the work has stalled")
				}
				before = r.work.Writes()
			}
		}
		fmt.Printf("%d writes acknowledged in %v\n", r.work.Writes(), time.Since(began).Round(time.Second))
		return tabulate(r.lab.Members(), samples)
	})
}

func sample(ctx context.Context, r *rig, samples map[series][]float64) error {
	for _, m := range r.lab.Members() {
		metrics, err := r.work.Metrics(ctx, m)
		if err != nil {
			return err
		}
		metrics[diskMetric] = float64(m.DiskUsed())
		line := m.Name
		for _, g := range gauges {
			if metrics[g.metric] == 0 {
				return fmt.Errorf("%s does not report %s", m.Name, g.metric)
			}
			s := series{m, g}
			samples[s] = append(samples[s], metrics[g.metric]/g.unit)
			line += fmt.Sprintf(", %s %.1f", g.name, metrics[g.metric]/g.unit)
		}
		r.note("%s", line)
	}
	return nil
}

func tabulate(nodes []*lab.Machine, samples map[series][]float64) (err error) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tnode\tfirst\tthird quarter\tlast quarter\tpeak\tlevel")
	for _, g := range gauges {
		for _, m := range nodes {
			taken := samples[series{m, g}]
			earlier, later, level := check.Level(taken, g.slack)
			fmt.Fprintf(table, "%s\t%s\t%.0f\t%.0f\t%.0f\t%.0f\t%t\n",
				g.name, m.Name, taken[0], earlier, later, slices.Max(taken), level)
			if !level {
				err = errors.New("not everything has levelled off")
			}
		}
	}
	return errors.Join(table.Flush(), err)
}
