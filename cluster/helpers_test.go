package cluster_test

import (
	"context"
	"errors"
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
)

type (
	node    = clustertest.Node
	options = clustertest.Options
)

var eventually = clustertest.Eventually

// TestMain fails the run if any test leaks a goroutine.
func TestMain(m *testing.M) {
	// These tests mostly wait on timeouts, so more can run at once than there are cores. The command line overrides
	// this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(settled{m})
}

// settled waits for memberlist, whose last probes end on timers after it has shut down.
type settled struct{ *testing.M }

func (s settled) Run() int {
	code := s.M.Run()
	for deadline := time.Now().Add(20 * time.Second); goleak.Find() != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	return code
}

func start(t *testing.T, size int, opts options) *clustertest.Cluster {
	t.Helper()
	t.Parallel()
	return clustertest.Start(t, size, opts)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), clustertest.Patience)
	t.Cleanup(cancel)
	return ctx
}

// retryForQuorum repeats an operation that met no quorum, as a busy machine may cause at any time.
func retryForQuorum(t *testing.T, operation func(context.Context) error) error {
	ctx := patient(t)
	for {
		if err := operation(ctx); !errors.Is(err, cluster.ErrNoQuorum) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func must(t *testing.T, operation func(context.Context) error) {
	t.Helper()
	if err := retryForQuorum(t, operation); err != nil {
		t.Fatal(err)
	}
}

func commit(t *testing.T, n *node, cmd *fsm.Command) (result fsm.Result) {
	t.Helper()
	must(t, func(ctx context.Context) (err error) {
		result, err = n.Commit(ctx, cmd)
		return err
	})
	return result
}

func put(t *testing.T, n *node, key, value string) fsm.Result {
	t.Helper()
	var cmd fsm.Command
	cmd.Put(key, []byte(value))
	return commit(t, n, &cmd)
}

func get(t *testing.T, n *node, key string) string {
	t.Helper()
	must(t, n.Barrier)
	row, err := n.Store().Get(key)
	if err != nil {
		t.Fatal(err)
	}
	return string(row.Value)
}

func expectEverywhere(t *testing.T, c *clustertest.Cluster, key, want string) {
	t.Helper()
	for _, n := range c.Running() {
		if got := get(t, n, key); got != want {
			t.Errorf("%s has %s = %q, want %q", n.Name, key, got, want)
		}
	}
}

func incarnation(t *testing.T, n *node) (cluster.Member, context.Context) {
	t.Helper()
	m, life, err := n.Incarnation(patient(t))
	if err != nil {
		t.Fatal(err)
	}
	return m, life
}

func awaitFence(t *testing.T, witness *node, m cluster.Member) {
	t.Helper()
	eventually(t, m.Name+" to be fenced", func() bool {
		_, live := witness.Roster().Live(m.Incarnation)
		return !live
	})
}

// awaitSurvey waits until the leader's survey, asked through n, passes a test.
func awaitSurvey(t *testing.T, n *node, what string, holds func(cluster.Survey) bool) {
	t.Helper()
	ctx := patient(t)
	eventually(t, what, func() bool {
		s, err := n.Survey(ctx)
		if err == nil && holds(s) {
			return true
		}
		time.Sleep(50 * time.Millisecond)
		return false
	})
}

func voters(s cluster.Survey) (count int) {
	for _, m := range s.Members {
		if m.Role != cluster.RoleNonvoter {
			count++
		}
	}
	return count
}

func expectFailure(t *testing.T, n *node, words string) {
	t.Helper()
	select {
	case err := <-n.Failed():
		expectSentence(t, err, words)
	case <-patient(t).Done():
		t.Fatalf("%s did not fail: %+v", n.Name, n.Health())
	}
}

func expectSentence(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q", err, words)
	}
}

// count adds one to the row "n" from several goroutines on each node. The function that it returns stops them, and
// says how many additions were acknowledged. Each is retried until its outcome is known.
func count(t *testing.T, nodes []*node) (stop func() int64) {
	running, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	var mu sync.Mutex
	var total int64
	for _, n := range nodes {
		for range 4 {
			writers.Go(func() {
				for running.Err() == nil {
					var cmd fsm.Command
					cmd.Add("n", 1)
					err := retryForQuorum(t, func(ctx context.Context) error {
						_, err := n.Commit(ctx, &cmd)
						return err
					})
					if err != nil {
						t.Errorf("commit on %s: %v", n.Name, err)
						return
					}
					mu.Lock()
					total++
					mu.Unlock()
					time.Sleep(2 * time.Millisecond)
				}
			})
		}
	}
	stop = func() int64 {
		cancel()
		writers.Wait()
		return total
	}
	t.Cleanup(func() { stop() })
	return stop
}

func counted(t *testing.T, n *node) int64 {
	t.Helper()
	return fsm.Counters([]byte(get(t, n, "n")), 1)[0]
}

func awaitMoreCounts(t *testing.T, n *node, more int64) {
	t.Helper()
	target := counted(t, n) + more
	eventually(t, "more commits", func() bool { return counted(t, n) >= target })
}
