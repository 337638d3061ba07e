package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

const profileRoute = "/v1/deployment/pprof/"

// metric adds up a counter over the nodes.
func (r *rig) metric(ctx context.Context, name string) (sum float64, _ error) {
	for _, n := range r.Nodes {
		text, err := r.fetch(ctx, n, "/metrics")
		if err != nil {
			return 0, err
		}
		_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
		figure, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(figure, 64)
		if err != nil {
			return 0, fmt.Errorf("node %s has no metric %s", n.Name, name)
		}
		sum += value
	}
	return sum, nil
}

// upsets counts what a healthy cluster never has after it has formed.
type upsets struct{ elections, fences float64 }

// upsetsDuring returns work's error too, which an upset may explain.
func (r *rig) upsetsDuring(ctx context.Context, work func() error) (upsets, error) {
	read := func() (upsets, error) {
		elections, first := r.metric(ctx, "wardrik_raft_elections_total")
		fences, second := r.metric(ctx, "wardrik_fences_total")
		return upsets{elections, fences}, cmp.Or(first, second)
	}
	before, err := read()
	if err != nil {
		return upsets{}, err
	}
	failure := work()
	after, err := read()
	if err != nil {
		return upsets{}, cmp.Or(failure, err)
	}
	return upsets{after.elections - before.elections, after.fences - before.fences}, failure
}

// profiled does work and, with -profiles, saves each node's CPU profile during it and heap profile after it.
// A profile's length is fixed when it begins, so it comes in pieces, which `go tool pprof` adds up.
func (r *rig) profiled(ctx context.Context, work func() error) error {
	if r.bench.profiles == "" {
		return work()
	}
	if err := os.MkdirAll(r.bench.profiles, 0o755); err != nil {
		return err
	}
	var done atomic.Bool
	var saving errgroup.Group
	for _, n := range r.Nodes {
		saving.Go(func() error {
			for piece := 1; !done.Load(); piece++ {
				if err := r.saveProfile(ctx, n, "cpu?seconds=3", fmt.Sprint("cpu", piece)); err != nil {
					return err
				}
			}
			return r.saveProfile(ctx, n, "heap", "heap")
		})
	}
	err := work()
	done.Store(true)
	return cmp.Or(err, saving.Wait())
}

func (r *rig) saveProfile(ctx context.Context, n *loopback.Node, profile, kind string) error {
	data, err := r.fetch(ctx, n, profileRoute+profile)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%s-of-%d-%s.prof", r.bench.row, n.Name, len(r.Nodes), kind)
	return os.WriteFile(filepath.Join(r.bench.profiles, name), data, 0o644)
}

func (r *rig) fetch(ctx context.Context, n *loopback.Node, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s on node %s: %s", path, n.Name, response.Status)
	}
	return io.ReadAll(response.Body)
}
