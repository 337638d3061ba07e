package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// usage is what the kernel says that a cluster's nodes use.
type usage struct {
	cpu time.Duration // of all nodes, since they started
	// Resident bytes: of all nodes, of the largest, and the most that any has had.
	total, largest, peak int64
	// private is the most that a node has resident now, apart from mapped files, which the kernel can take back.
	private int64
}

// tick is the unit of times in /proc, on every Linux.
const tick = 10 * time.Millisecond

func (r *rig) usage() (u usage, _ error) {
	for _, n := range r.Nodes {
		cpu, err := cpuTime(n.PID())
		if err != nil {
			return u, fmt.Errorf("read node %s's CPU time: %w", n.Name, err)
		}
		resident, peak, private, err := memory(n.PID())
		if err != nil {
			return u, fmt.Errorf("read node %s's memory: %w", n.Name, err)
		}
		u = usage{
			cpu: u.cpu + cpu, total: u.total + resident, largest: max(u.largest, resident), peak: max(u.peak, peak),
			private: max(u.private, private),
		}
	}
	return u, nil
}

func cpuTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The program's name may hold spaces, so fields are counted from its end.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) * tick, err
}

func memory(pid int) (resident, peak, private int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, 0, err
	}
	_, figures, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscanf(figures, "%d kB\nVmRSS: %d kB\nRssAnon: %d kB", &peak, &resident, &private)
	return resident << 10, peak << 10, private << 10, err
}

// cost is what a piece of work took.
type cost struct{ elapsed, cpu time.Duration }

func (r *rig) costOf(work func() error) (cost, error) {
	before, err := r.usage()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	elapsed := time.Since(began)
	after, err := r.usage()
	return cost{elapsed: elapsed, cpu: after.cpu - before.cpu}, err
}

func (c cost) cpuEach(n int) time.Duration { return c.cpu / time.Duration(n) }
