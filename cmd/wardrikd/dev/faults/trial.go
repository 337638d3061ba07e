//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/check"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/nemesis"
)

// shownOfEach bounds how many violations of one check are printed.
const shownOfEach = 3

// trial is one run under faults.
func trial(ctx context.Context, o options, kinds []nemesis.Kind, dir string) error {
	fmt.Printf("seed %d, %d nodes\n", o.seed, o.nodes)
	cfg := lab.Config{
		Dir: dir, SmallDisks: slices.ContainsFunc(kinds, func(k nemesis.Kind) bool { return k.Name == "disk" }),
		// A short log makes snapshots common.
		Flags: []string{"--snapshot-threshold=512", "--trailing-logs=128"},
		Env:   []string{"FAULTS_SCRUB=1s"},
	}
	pace := nemesis.Pace{WritesBetween: 100, Haste: 1}
	if o.dense {
		pace = nemesis.Pace{WritesBetween: 10, Haste: 3}
		cfg.Flags = []string{"--snapshot-threshold=64", "--trailing-logs=16"}
	}
	return withRig(ctx, o, cfg, func(r *rig) (err error) {
		r.work.Light = o.dense
		n := nemesis.New(ctx, r.lab, r.work, pace, r.note)
		stalled := torment(ctx, o, kinds, r, n)
		r.work.Close()
		if stalled != nil {
			r.note("failed: %v", stalled)
		}
		r.recorder.With(func(h *history.History) {
			summarize(h, n, r.recorder.Now())
			if err = stalled; h.Agents != nil {
				err = errors.Join(stalled, judge(h, dir))
			}
			if err != nil || o.keep {
				err = errors.Join(err, h.Save(filepath.Join(dir, "history.jsonl")))
			}
		})
		return err
	})
}

// torment runs the work and the faults, and then lets all settle. An error is a failure of liveness.
func torment(ctx context.Context, o options, kinds []nemesis.Kind, r *rig, n *nemesis.Nemesis) error {
	if err := r.work.Start(o.clients); err != nil {
		return err
	}
	began, schedule := time.Now(), nemesis.Schedule
	if o.dense {
		schedule = nemesis.DenseSchedule
	}
	for episode := range schedule(o.seed, kinds) {
		if time.Since(began) >= o.duration && n.Total() >= o.count && r.work.Writes() >= o.writes {
			break
		}
		if err := n.Play(episode); err != nil {
			return err
		}
	}
	r.note("the faults are over")
	r.work.StopClients()
	if err := n.Finish(); err != nil {
		return err
	}
	defer r.note("the history is complete")
	return r.work.Settle(ctx)
}

func summarize(h *history.History, n *nemesis.Nemesis, took time.Duration) {
	var counts []string
	for _, name := range nemesis.Names() {
		if n.Counts[name] > 0 {
			counts = append(counts, fmt.Sprint(name, " ", n.Counts[name]))
		}
	}
	events, doubts := 0, 0
	for _, agent := range h.Agents {
		events += len(agent.Log)
		for _, e := range agent.Log {
			if e.Status == "in_doubt" {
				doubts++
			}
		}
	}
	all, writes := h.Acknowledged()
	fmt.Printf("%d faults in %v: %s\n", n.Total(), took.Round(time.Second), strings.Join(counts, ", "))
	fmt.Printf("%d acknowledged operations, of which %d writes; %d more were refused or unanswered\n",
		all, writes, len(h.Ops)-all)
	fmt.Printf("%d events, %d executions of tools, %d calls left in doubt\n", events, len(h.Executions), doubts)
}

// judge prints a few violations of each check, and writes all to a file.
func judge(h *history.History, dir string) error {
	violations := check.All(h)
	if len(violations) == 0 {
		fmt.Println("no violation")
		return nil
	}
	var all strings.Builder
	counts := map[string]int{}
	for _, v := range violations {
		if counts[v.Check]++; counts[v.Check] <= shownOfEach {
			fmt.Println("VIOLATION", v)
		}
		fmt.Fprintln(&all, v)
	}
	return errors.Join(fmt.Errorf("violations, by check: %v", counts),
		os.WriteFile(filepath.Join(dir, "violations.txt"), []byte(all.String()), 0o644))
}
