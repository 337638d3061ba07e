package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// These tests follow docs/operating/repair.md and docs/operating/backups.md.

// atTheKeyboard is a command of an operator who has the key and the token, is pointed at via, and types an answer.
func (c *cluster) atTheKeyboard(via *node, typed string, args ...string) *exec.Cmd {
	cmd := c.command(c.Key, args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "WARDRIK_URL="+via.URL(), "WARDRIK_TOKEN="+c.token), strings.NewReader(typed)
	return cmd
}

// prints checks a command's exit code, and that it printed all of the words.
func prints(t *testing.T, cmd *exec.Cmd, code int, words ...string) {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	t.Logf("%s\n%s", cmd.Args[1:], out)
	equal(t, "the exit code", cmd.ProcessState.ExitCode(), code)
	contains(t, "the output", string(out), words...)
}

// awaitWhole waits until the cluster has three members, and can lose any one.
func (c *cluster) awaitWhole(via *node) {
	c.t.Helper()
	eventually(c.t, "three live voters", func() bool {
		members, _ := c.on(via).Nodes(c.ctx)
		return len(members.Nodes) == 3 && members.FailuresTolerated == 1
	})
}

// guardWithSecret makes a webhook, and returns a check that a node can still open its secret.
func (c *cluster) guardWithSecret(via *node) (opens func(*cluster, *node)) {
	c.t.Helper()
	const value = "a-secret-that-the-vault-seals"
	check(c.t, c.on(via).PutSecret(c.ctx, "acme", "HOOK", value))
	hook := protocol.Trigger{
		Name: "in", Prompt: "A delivery.", Overlap: "queue", Webhook: &protocol.Webhook{Secret: "${HOOK}"},
	}
	c.define("acme/hooked", protocol.Definition{Model: echo, Triggers: []protocol.Trigger{hook}}, via)
	return func(c *cluster, n *node) {
		c.t.Helper()
		var resp response
		eventually(c.t, "an answer to the webhook", func() bool {
			resp = c.send(n, http.MethodPost, "/v1/hooks/acme/hooked/in?token="+value, "{}")
			return resp.status != http.StatusServiceUnavailable
		})
		equal(c.t, "the webhook on "+n.Name+": "+resp.body, resp.status, http.StatusAccepted)
	}
}

// parkARefund leaves an agent waiting for approval. Its worker is connected to via.
func (c *cluster) parkARefund(worker *tooltest.Worker, via *node) (protocol.Target, protocol.Interrupt) {
	c.t.Helper()
	agent := c.defineWithWorker(worker, via, via)
	_, err := c.on(via).Define(c.ctx, agent.Agent, protocol.Definition{Model: echo, Tools: []string{"workers/*"}})
	check(c.t, err)
	return agent, c.reply(via, agent, "/call workers__refund {}").Interrupts[0]
}

// expectDoubt approves a refund that the lost cluster may have made, which must then wait for a person again.
// Approved a second time, it runs once, and the refund for a new message is not doubted.
func (c *cluster) expectDoubt(worker *tooltest.Worker, via *node, agent protocol.Target, approval protocol.Interrupt) {
	c.t.Helper()
	worker.Dial(c.t, via.URL()+"/v1/workers", c.token)
	_, err := c.on(via).Approve(c.ctx, agent, approval.ID, "")
	check(c.t, err)
	now, err := c.on(via).Read(c.ctx, agent)
	check(c.t, err)
	equal(c.t, "interrupts", len(now.Interrupts), 1)
	equal(c.t, "why the refund waits", now.Interrupts[0].Reason, protocol.InDoubt)
	equal(c.t, "refunds", len(worker.Calls()), 0)

	approve := func(waiting []protocol.Interrupt) (refunds int) {
		_, err := c.on(via).Approve(c.ctx, agent, waiting[0].ID, "")
		check(c.t, err)
		c.settledLog(agent, via)
		return len(worker.Calls())
	}
	equal(c.t, "refunds once the doubt is settled", approve(now.Interrupts), 1)
	equal(c.t, "refunds after a new message", approve(c.reply(via, agent, "/call workers__refund {}").Interrupts), 2)
}

func TestReplacingADeadMachine(t *testing.T) {
	c := newCluster(t).form()
	a, b, dead := c.Node("a"), c.Node("b"), c.Node("c")
	load := c.startLoad(a, b)
	stranded := c.define("acme/stranded", protocol.Definition{Model: echo}, dead)
	dead.Kill()
	c.awaitMember(a, dead.Name, "dead", func(m protocol.Node) bool { return m.Status == "dead" })
	prints(t, c.atTheKeyboard(a, "", "node", "remove", b.Name, "--yes"), 1, "quorum")

	d := c.add("d")
	c.start(d)
	c.awaitVoter(a, d)
	prints(t, c.atTheKeyboard(a, "y\n", "node", "remove", dead.Name), 0)
	c.awaitWhole(d)

	a.Kill()
	load.awaitMore(20)
	c.echoes(d, stranded)
	load.verify(b, d)
}

func TestRotatingTheKeyUnderLoad(t *testing.T) {
	c := newCluster(t).form()
	a, old, next := c.Node("a"), c.Key, keyring.Generate()
	opens, load := c.guardWithSecret(a), c.startLoad(c.Nodes...)
	restartEach := func(keys ...string) {
		c.Key = strings.Join(keys, ",")
		for _, n := range c.Nodes {
			c.signal(syscall.SIGTERM, n)
			equal(t, "the exit code", n.ExitCode(), 0)
			c.start(n)
			opens(c, n)
		}
	}
	restartEach(old, next)
	restartEach(next, old)
	eventually(t, "the leader to reseal", func() bool {
		members, err := c.on(a).Nodes(c.ctx)
		return err == nil && members.SealedByOlderKey == 0
	})
	restartEach(next)
	load.verify(c.Nodes...)
	refuses(t, c.command(old, "token", "bootstrap", "--rpc", a.RPC), "different key")
}

// successor is a new cluster that has the same key.
func (c *cluster) successor() *cluster {
	c.t.Helper()
	machines, err := loopback.New(wardrikd, c.t.TempDir())
	check(c.t, err)
	machines.Key = c.Key
	c.t.Cleanup(machines.Close)
	return (&cluster{Cluster: machines, t: c.t, ctx: c.ctx}).form()
}

func TestRestoringABackupTakenUnderLoad(t *testing.T) {
	lost := newCluster(t).form()
	via, dir := lost.Node("b"), t.TempDir()
	file, worker := filepath.Join(dir, "wardrik.backup"), tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	opens := lost.guardWithSecret(via)
	shop, approval := lost.parkARefund(worker, via)
	// This makes the backup larger than any other body may be.
	var noise strings.Builder
	for noise.Len() < 600_000 {
		noise.WriteString(rand.Text())
	}
	bulky := lost.define("acme/bulky", protocol.Definition{Model: echo}, via)
	lost.reply(via, bulky, noise.String())
	load := lost.startLoad(lost.Nodes...)
	load.awaitMore(60)
	acknowledged := lost.ask(lost.Node("a"), load.agents[0], "Just before the backup.")
	before := lost.log(via, load.agents[0])
	prints(t, lost.atTheKeyboard(via, "", "backup", "save", file), 0, "Saved")
	load.awaitMore(10)
	load.stop()
	refuses(t, lost.atTheKeyboard(via, "", "backup", "save", file), "exists", "--overwrite")
	prints(t, lost.atTheKeyboard(via, "", "backup", "restore", file, "--yes"), 1, "has agents")
	lost.killAll()
	prints(t, lost.command(lost.Key, "backup", "verify", file), 0, "is whole", "9 agents, 1 token and 1 secret")
	prints(t, lost.command(keyring.Generate(), "backup", "verify", file), 2, "another key")

	c := lost.successor()
	via = c.Node("c")
	whole, err := os.ReadFile(file)
	check(t, err)
	equal(t, "the backup is over 1 MiB", len(whole) > 1<<20, true)
	altered := slices.Clone(whole)
	altered[len(whole)/2] ^= 1
	for words, bad := range map[string][]byte{"cut short": whole[:len(whole)/2], "altered": altered} {
		damaged := filepath.Join(dir, "damaged")
		check(t, os.WriteFile(damaged, bad, 0o600))
		prints(t, c.command(c.Key, "backup", "verify", damaged), 2, words)
		prints(t, c.atTheKeyboard(via, "", "backup", "restore", damaged, "--yes"), 2, words)
	}
	prints(t, c.atTheKeyboard(via, "n\n", "backup", "restore", file), 1, "revoked", "nothing was changed")
	prints(t, c.atTheKeyboard(via, "y\n", "backup", "restore", file), 0, "Restored")
	equal(t, "the new cluster's own token", c.send(via, http.MethodGet, "/v1/agents", "").status,
		http.StatusUnauthorized)

	c.token = lost.token
	c.awaitReady(c.Nodes...)
	after := c.settledLog(load.agents[0], c.Nodes...)
	equal(t, "the events are the same", reflect.DeepEqual(after[:len(before)], before), true)
	c.checkAnsweredOnce(after, acknowledged.ID)
	for _, agent := range load.agents[1:] {
		c.checkAnsweredOnce(c.settledLog(agent, via))
	}
	equal(t, "the long answer is whole",
		c.log(via, bulky).data(protocol.EventMessageCompleted)[0].Message.Text() == noise.String(), true)
	opens(c, via)
	c.expectDoubt(worker, via, shop, approval)

	c.killAll()
	c.start(c.Nodes...)
	c.echoes(via, load.agents[0])
}

func TestRecoveringFromOneSurvivor(t *testing.T) {
	c := newCluster(t).form()
	survivor, worker := c.Node("b"), tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	opens := c.guardWithSecret(survivor)
	shop, approval := c.parkARefund(worker, survivor)
	load := c.startLoad(c.Nodes...)
	load.awaitMore(60)
	before := c.log(survivor, load.agents[0])
	command := []string{"recover", "--data", survivor.Data}
	refuses(t, c.atTheKeyboard(survivor, "y\n", command...), "another process")
	c.killAll()
	load.stop()

	refuses(t, c.command(keyring.Generate(), command...), "WARDRIK_KEY")
	refuses(t, c.command(c.Key, "recover", "--data", t.TempDir()), "not a node's data directory")
	prints(t, c.atTheKeyboard(survivor, "", append(command, "--dry-run")...), 0, "log ends at term")
	prints(t, c.atTheKeyboard(survivor, "", command...), 2, "--yes")
	prints(t, c.atTheKeyboard(survivor, "y\n", command...), 0, "is lost", "revoked", "Recovered")
	c.start(survivor)
	equal(t, "the events are the same", reflect.DeepEqual(c.log(survivor, load.agents[0])[:len(before)], before), true)
	c.expectDoubt(worker, survivor, shop, approval)

	for _, n := range c.except(survivor) {
		check(t, n.Start())
		await(t, "the old member to give up", n.Done())
		contains(t, "its log", n.Log(), "empty --data")
		check(t, os.RemoveAll(n.Data))
		c.start(n)
	}
	c.awaitWhole(survivor)
	survivor.Kill()
	for _, agent := range load.agents {
		c.checkAnsweredOnce(c.settledLog(agent, c.except(survivor)...))
	}
	opens(c, c.Node("a"))
}
