package cluster_test

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
)

const purgerDir, purgerKey = "WARDRIK_TEST_PURGER_DIR", "WARDRIK_TEST_PURGER_KEY"

// runIn starts a cluster of one on a data directory that outlives it.
func runIn(t *testing.T, dir, key string) *node {
	keys, err := keyring.Parse(key)
	if err != nil {
		t.Fatal(err)
	}
	c := clustertest.New(t, options{})
	n := c.Define()
	n.Config.Dir, n.Config.Keys = dir, keys
	c.Run(n)
	c.WaitReady()
	return n
}

// doomedValue is the same in every process, and does not compress.
func doomedValue() []byte {
	value := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	return value
}

// purgeUntilKilled reports each write that is acknowledged, and how long the last purge took, before each purge.
func purgeUntilKilled(t *testing.T, dir string) {
	n := runIn(t, dir, os.Getenv(purgerKey))
	for took := time.Duration(0); ; {
		commitEdit(t, n, func(cmd *fsm.Command) { cmd.Put("doomed", doomedValue()) })
		through := commitEdit(t, n, func(cmd *fsm.Command) {
			cmd.Delete("doomed")
			cmd.Add("n", 1)
		})
		fmt.Println("purging", counted(t, n), int64(took))
		began := time.Now()
		if err := n.Purge(t.Context(), through); err != nil {
			t.Fatal(err)
		}
		took = time.Since(began)
	}
}

func TestKillingAProcessInAPurgeLosesNothing(t *testing.T) {
	if dir := os.Getenv(purgerDir); dir != "" {
		purgeUntilKilled(t, dir)
	}
	t.Parallel()
	const kills = 6
	dir, key, acknowledged := t.TempDir(), keyring.Generate(), int64(0)
	for i := range kills { // each falls in another part of the purge
		acknowledged = killPurger(t, dir, key, acknowledged, (float64(i)+rand.Float64())/kills)
	}
	n := runIn(t, dir, key)
	if got := counted(t, n); got < acknowledged || n.Damage() != "" {
		t.Fatalf("it has %d writes of %d, and the damage %q", got, acknowledged, n.Damage())
	}
	if err := n.Purge(t.Context(), commitEdit(t, n, func(cmd *fsm.Command) { cmd.Delete("doomed") })); err != nil {
		t.Fatal(err)
	}
	if found := filesWith(n, doomedValue()); len(found) > 0 {
		t.Errorf("the purges that were cut short left the value in %v", found)
	}
}

// killPurger kills a process once a share of its second purge has passed. It returns the writes acknowledged by then.
func killPurger(t *testing.T, dir, key string, acknowledged int64, share float64) int64 {
	child := exec.CommandContext(patient(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), purgerDir+"="+dir, purgerKey+"="+key, "TMPDIR="+t.TempDir())
	var said bytes.Buffer
	out, err := child.StdoutPipe()
	child.Stderr = child.Stdout
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var kill *time.Timer
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var count, took int64
		if _, err := fmt.Sscanf(lines.Text(), "purging %d %d", &count, &took); err != nil {
			fmt.Fprintln(&said, lines.Text())
			continue
		}
		if count <= acknowledged {
			t.Errorf("write %d followed %d that were acknowledged", count, acknowledged)
		}
		acknowledged = count
		if took > 0 && kill == nil {
			kill = time.AfterFunc(time.Duration(share*float64(took)), func() { _ = child.Process.Kill() })
		}
	}
	if err := child.Wait(); kill == nil || !strings.Contains(fmt.Sprint(err), "killed") {
		t.Fatalf("the process ended with %v:\n%s", err, &said)
	}
	return acknowledged
}
