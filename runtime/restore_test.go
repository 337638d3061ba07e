package runtime_test

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// sharingKeys has a cluster use another's keys.
func sharingKeys(keys keyring.Keyring) runtimetest.Options {
	return runtimetest.Options{
		Cluster: func(cfg *cluster.Config) { cfg.Keys = keys },
		Runtime: func(cfg *runtime.Config) { cfg.Keys = keys },
	}
}

func (s *shop) backup() []byte {
	s.t.Helper()
	var taken bytes.Buffer
	s.ok(s.root().Backup(s.ctx, &taken))
	return taken.Bytes()
}

// movedTo is the same conversation in another cluster, where a worker with these tools connects.
func (s shop) movedTo(c *runtimetest.Cluster, tools ...tooltest.Tool) *shop {
	s.Cluster = c
	s.offer(tools...)
	return &s
}

func operatorToken(s *shop, of *api.Scope) protocol.IssuedToken {
	return must.Get(of.CreateToken(s.ctx, protocol.TokenRequest{Name: "ops", Roles: []protocol.Role{protocol.Owner}, Resources: []string{"*"}}))(s.t)
}

// meddler is a reader with no bytes, which does something when its turn comes.
type meddler func()

func (m meddler) Read([]byte) (int, error) {
	m()
	return 0, io.EOF
}

func TestARestoredClusterHasTheBackupsStateAndItsOwnMembers(t *testing.T) {
	lost := openMall(t, 1, runtimetest.Options{})
	s := lost.shop(t, "")
	s.provide(callsEachShopTool())
	s.offer(shopTools(nil)...)
	s.define(allowEverything)
	s.ok(s.root().PutSecret(s.ctx, s.org, "STRIPE", "sk_live_1"))
	cursor := s.send("first").Cursor
	s.completes("refund done")
	must.Get(s.root().Stop(s.ctx, s.target))(t)
	s.ok(s.root().Drain(s.ctx, "a"))
	theirs, history := operatorToken(s, s.root()), s.log()
	settings, _, _ := s.root().Settings(s.ctx)
	afterCursor := must.Get(s.root().Events(s.ctx, s.target, protocol.EventQuery{After: cursor}))(t)
	taken := s.backup()
	s.equal("the secret shows", bytes.Contains(taken, []byte("sk_live_1")), false)
	s.refused(s.root().Restore(s.ctx, bytes.NewReader(taken)), protocol.Conflict, "has agents")

	heir := runtimetest.Start(t, 3, sharingKeys(lost.Keys))
	via := heir.Runtime(heir.Follower())
	ours := operatorToken(s, heir.Root(heir.Nodes[0]))
	operator := must.Get(via.Authenticate(s.ctx, ours.Secret))(t)
	s.ok(operator.Drain(s.ctx, "c"))

	altered := slices.Clone(taken)
	altered[len(altered)/2] ^= 1
	var foreign bytes.Buffer
	stranger := runtimetest.Start(t, 1, runtimetest.Options{})
	s.ok(stranger.Root(stranger.Nodes[0]).Backup(s.ctx, &foreign))
	for words, bad := range map[string][]byte{"cut short": taken[:len(taken)-1], "altered": altered, "another key": foreign.Bytes()} {
		s.refused(operator.Restore(s.ctx, bytes.NewReader(bad)), protocol.InvalidRequest, words)
		s.equal("the tokens after a refusal", must.Get(operator.Tokens(s.ctx))(t), []protocol.Token{ours.Token})
		s.equal("the agents after a refusal", must.Get(operator.Agents(s.ctx, protocol.AgentQuery{}))(t).Agents, "[]")
	}

	// An agent that appears during the upload is not wiped out.
	late := meddler(func() { must.Get(operator.Define(s.ctx, "late/comer", protocol.Definition{Model: "test:echo"}))(t) })
	s.refused(operator.Restore(s.ctx, io.MultiReader(late, bytes.NewReader(taken))), protocol.Conflict, "late/comer")
	s.ok(operator.Forget(s.ctx, "late/comer"))

	s.ok(operator.Restore(s.ctx, bytes.NewReader(taken)))
	heir.WaitReady()
	for _, n := range heir.Nodes {
		s.refused(errorOf(heir.Runtime(n).Authenticate(s.ctx, ours.Secret)), protocol.Unauthorized)
		root := must.Get(heir.Runtime(n).Authenticate(s.ctx, theirs.Secret))(t)
		s.equal("the events", string(must.Get(json.Marshal(heir.Events(n, s.target)))(t)), string(must.Get(json.Marshal(history))(t)))
		s.equal("the events after a cursor", must.Get(root.Events(s.ctx, s.target, protocol.EventQuery{After: cursor}))(t).Events, afterCursor.Events)
		s.equal("the secrets", must.Get(root.Secrets(s.ctx, s.org))(t), "[{STRIPE}]")
		restored, _, err := root.Settings(s.ctx)
		s.ok(err)
		s.equal("Settings", string(must.Get(json.Marshal(restored))(t)), string(must.Get(json.Marshal(settings))(t)))
		s.equal("the era", n.Store().Applied().Era(), 2)
	}
	s = s.movedTo(heir, shopTools(nil)...)
	var members []string
	for _, node := range must.Get(s.root().Nodes(s.ctx))(t).Nodes {
		members = append(members, node.Name+" "+node.Status)
	}
	s.equal("the members", members, "[a alive b alive c alive]")
	s.holds(runtimetest.Names(must.Get(s.root().Audit(s.ctx, protocol.EventQuery{}))(t).Events), "backup.taken backup.restored")

	// A new message owes nothing to the lost cluster, and a cursor from there leads on to it.
	s.AwaitTools(s.target.Agent)
	s.send("second")
	s.completes("refund done")
	s.ran("lookup refund tag")
	later := must.Get(s.root().Events(s.ctx, s.target, protocol.EventQuery{After: afterCursor.Next}))(t).Events
	s.equal("the events after the lost cluster's last cursor", later, s.log()[len(history):])
	s.equal("the source", later[0].Source, history[0].Source)

	// A member that starts again, and one that joins, come to the same state.
	heir.Kill(heir.Nodes[1])
	heir.Run(heir.Nodes[1])
	s.equal("the events on a new member", heir.Events(heir.Add(), s.target)[:len(history)], history)
	s.equal("the events after a restart", heir.Events(heir.Nodes[1], s.target)[:len(history)], history)
}

func TestWhatTheLostClusterMayHaveDoneIsInDoubt(t *testing.T) {
	lost := openMall(t, 1, runtimetest.Options{})
	gate := tooltest.NewGate()
	tools := append(shopTools(nil), tooltest.Tool{Name: "wait", ReadOnly: true, Handle: gate.Then(tooltest.Answer("waited"))})
	open := func(definition string) *shop {
		s := lost.shop(t, "")
		s.offer(tools...)
		s.define(definition)
		return s
	}
	parked, queued, timed := open(`{}`), open(allowEverything), open(allowEverything)
	parked.send(refundOf("A1"))
	approval := parked.parks(asksFirst)[0]
	queued.send("/call workers__wait {}")
	queued.entered(gate)
	queued.send("/call workers__lookup {}", "/call workers__tag {}", refundOf("A2"))
	// The time must pass between the backup and the restore.
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	must.Get(timed.root().SetTrigger(timed.ctx, timed.target.Agent, protocol.Trigger{Name: "once", Prompt: refundOf("A3"), At: due.Format(time.RFC3339)}))(t)
	taken := parked.backup()
	firedEarly := len(timed.logged(protocol.EventTriggerFired)) > 0
	lost.Kill(lost.Nodes[0])

	heir := runtimetest.Start(t, 1, sharingKeys(lost.Keys))
	parked, queued, timed = parked.movedTo(heir, tools...), queued.movedTo(heir, tools...), timed.movedTo(heir, tools...)
	timed.await("the trigger's time", func() bool { return time.Now().After(due) })
	parked.ok(parked.root().Restore(parked.ctx, bytes.NewReader(taken)))
	gate.Open()

	parked.approve(approval)
	doubt := parked.parks(protocol.InDoubt)[0]
	parked.holds(doubt.Message, "before the cluster was restored")
	parked.ran("")
	parked.approve(doubt)
	parked.completes("refund done")
	parked.ran("refund")

	for _, doubt := range queued.parks(protocol.InDoubt, protocol.InDoubt) {
		queued.deny(doubt, "the ledger shows it")
	}
	queued.completes("lookup done", "It may have run.")
	queued.ran("lookup wait")

	if !firedEarly {
		timed.awaitLogged(protocol.EventRunInterrupted, 1)
		timed.equal("the trigger's call", timed.Read(timed.target).Interrupts[0].Reason, protocol.InDoubt)
		timed.equal("it started", strings.Contains(timed.story(), "tool_call.started"), false)
	}
}
