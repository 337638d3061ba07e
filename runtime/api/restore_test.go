package api_test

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

func backup(s *runtimetest.Fixture) []byte {
	s.T.Helper()
	var taken bytes.Buffer
	s.OK(s.Ops().Backup(s.Ctx, &taken))
	return taken.Bytes()
}

// movedTo is the same conversation in another cluster, where a worker with these tools connects.
func movedTo(s runtimetest.Fixture, c *runtimetest.Cluster, tools ...tooltest.Tool) *runtimetest.Fixture {
	s.Cluster = c
	s.Offer(tools...)
	return &s
}

func operatorToken(s *runtimetest.Fixture, of *api.Scope) protocol.IssuedToken {
	return must.Get(of.CreateToken(s.Ctx, protocol.TokenRequest{
		Name: "ops", Roles: []protocol.Role{protocol.Owner}, Resources: []string{"*"},
	}))(s.T)
}

// meddler is a reader with no bytes, which does something when its turn comes.
type meddler func()

func (m meddler) Read([]byte) (int, error) {
	m()
	return 0, io.EOF
}

func TestARestoredClusterHasTheBackupsStateAndItsOwnMembers(t *testing.T) {
	lost := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	s := lost.Fixture(t, "")
	s.Provide(runtimetest.CallsEachShopTool())
	s.Offer(runtimetest.ShopTools(nil)...)
	s.DefineAgent(runtimetest.AllowEverything)
	s.OK(s.Ops().PutSecret(s.Ctx, s.Org, "STRIPE", "sk_live_1"))
	cursor := s.Send("first").Cursor
	s.Completes("refund done")
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(t)
	s.OK(s.Ops().Drain(s.Ctx, "a"))
	theirs, history := operatorToken(s, s.Ops()), s.Log()
	settings, _, _ := s.Ops().Settings(s.Ctx)
	afterCursor := must.Get(s.Ops().Events(s.Ctx, s.Target, protocol.EventQuery{After: cursor}))(t)
	taken := backup(s)
	s.Equal("the secret shows", bytes.Contains(taken, []byte("sk_live_1")), false)
	s.Refused(s.Ops().Restore(s.Ctx, bytes.NewReader(taken)), protocol.Conflict, "has agents")

	heir := runtimetest.Start(t, 3, sharingKeys(lost.Keys))
	via := heir.Runtime(heir.Follower())
	ours := operatorToken(s, heir.Root(heir.Nodes[0]))
	operator := must.Get(via.Authenticate(s.Ctx, ours.Secret))(t)
	s.OK(operator.Drain(s.Ctx, "c"))

	altered := slices.Clone(taken)
	altered[len(altered)/2] ^= 1
	var foreign bytes.Buffer
	stranger := runtimetest.Start(t, 1, runtimetest.Options{})
	s.OK(stranger.Root(stranger.Nodes[0]).Backup(s.Ctx, &foreign))
	for words, bad := range map[string][]byte{
		"cut short": taken[:len(taken)-1], "altered": altered, "another key": foreign.Bytes(),
	} {
		s.Refused(operator.Restore(s.Ctx, bytes.NewReader(bad)), protocol.InvalidRequest, words)
		s.Equal("the tokens after a refusal", must.Get(operator.Tokens(s.Ctx))(t), []protocol.Token{ours.Token})
		s.Equal("the agents after a refusal", must.Get(operator.Agents(s.Ctx, protocol.AgentQuery{}))(t).Agents, "[]")
	}

	// An agent that appears during the upload is not wiped out.
	late := meddler(func() {
		must.Get(operator.Define(s.Ctx, "late/comer", protocol.Definition{Model: "test:echo"}))(t)
	})
	s.Refused(operator.Restore(s.Ctx, io.MultiReader(late, bytes.NewReader(taken))), protocol.Conflict, "late/comer")
	s.OK(operator.Forget(s.Ctx, "late/comer"))

	s.OK(operator.Restore(s.Ctx, bytes.NewReader(taken)))
	heir.WaitReady()
	for _, n := range heir.Nodes {
		s.Refused(runtimetest.ErrorOf(heir.Runtime(n).Authenticate(s.Ctx, ours.Secret)), protocol.Unauthorized)
		root := must.Get(heir.Runtime(n).Authenticate(s.Ctx, theirs.Secret))(t)
		s.Equal("the events", string(must.Get(json.Marshal(heir.Events(n, s.Target)))(t)),
			string(must.Get(json.Marshal(history))(t)))
		s.Equal("the events after a cursor",
			must.Get(root.Events(s.Ctx, s.Target, protocol.EventQuery{After: cursor}))(t).Events, afterCursor.Events)
		s.Equal("the secrets", must.Get(root.Secrets(s.Ctx, s.Org))(t), "[{STRIPE}]")
		restored, _, err := root.Settings(s.Ctx)
		s.OK(err)
		s.Equal("Settings", string(must.Get(json.Marshal(restored))(t)), string(must.Get(json.Marshal(settings))(t)))
		s.Equal("the era", n.Store().Applied().Era(), 2)
	}
	s = movedTo(*s, heir, runtimetest.ShopTools(nil)...)
	var members []string
	for _, node := range must.Get(s.Ops().Nodes(s.Ctx))(t).Nodes {
		members = append(members, node.Name+" "+node.Status)
	}
	s.Equal("the members", members, "[a alive b alive c alive]")
	s.Holds(runtimetest.Names(must.Get(s.Ops().Audit(s.Ctx, protocol.EventQuery{}))(t).Events),
		"backup.taken backup.restored")

	// A new message owes nothing to the lost cluster, and a cursor from there leads on to it.
	s.AwaitTools(s.Target.Agent)
	s.Send("second")
	s.Completes("refund done")
	s.Ran("lookup refund tag")
	later := must.Get(s.Ops().Events(s.Ctx, s.Target, protocol.EventQuery{After: afterCursor.Next}))(t).Events
	s.Equal("the events after the lost cluster's last cursor", later, s.Log()[len(history):])
	s.Equal("the source", later[0].Source, history[0].Source)

	// A member that starts again, and one that joins, come to the same state.
	heir.Kill(heir.Nodes[1])
	heir.Run(heir.Nodes[1])
	s.Equal("the events on a new member", heir.Events(heir.Add(), s.Target)[:len(history)], history)
	s.Equal("the events after a restart", heir.Events(heir.Nodes[1], s.Target)[:len(history)], history)
}

func TestWhatTheLostClusterMayHaveDoneIsInDoubt(t *testing.T) {
	lost := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	gate := tooltest.NewGate()
	tools := append(runtimetest.ShopTools(nil), tooltest.Tool{
		Name: "wait", ReadOnly: true, Handle: gate.Then(tooltest.Answer("waited")),
	})
	open := func(definition string) *runtimetest.Fixture {
		s := lost.Fixture(t, "")
		s.Offer(tools...)
		s.DefineAgent(definition)
		return s
	}
	parked, queued, timed := open(`{}`), open(runtimetest.AllowEverything), open(runtimetest.AllowEverything)
	parked.Send(runtimetest.RefundOf("A1"))
	approval := parked.Parks(runtimetest.AsksFirst)[0]
	queued.Send("/call workers__wait {}")
	queued.Entered(gate)
	queued.Send("/call workers__lookup {}", "/call workers__tag {}", runtimetest.RefundOf("A2"))
	// The time must pass between the backup and the restore.
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	must.Get(timed.Ops().SetTrigger(timed.Ctx, timed.Target.Agent, protocol.Trigger{
		Name: "once", Prompt: runtimetest.RefundOf("A3"), At: due.Format(time.RFC3339),
	}))(t)
	taken := backup(parked)
	firedEarly := len(timed.Logged(protocol.EventTriggerFired)) > 0
	lost.Kill(lost.Nodes[0])

	heir := runtimetest.Start(t, 1, sharingKeys(lost.Keys))
	parked, queued, timed = movedTo(*parked, heir, tools...), movedTo(*queued, heir, tools...), movedTo(*timed, heir,
		tools...)
	timed.Await("the trigger's time", func() bool { return time.Now().After(due) })
	parked.OK(parked.Ops().Restore(parked.Ctx, bytes.NewReader(taken)))
	gate.Open()

	parked.Approve(approval)
	doubt := parked.Parks(protocol.InDoubt)[0]
	parked.Holds(doubt.Message, "before the cluster was restored")
	parked.Ran("")
	parked.Approve(doubt)
	parked.Completes("refund done")
	parked.Ran("refund")

	for _, doubt := range queued.Parks(protocol.InDoubt, protocol.InDoubt) {
		queued.Deny(doubt, "the ledger shows it")
	}
	queued.Completes("lookup done", "It may have run.")
	queued.Ran("lookup wait")

	if !firedEarly {
		timed.AwaitLogged(protocol.EventRunInterrupted, 1)
		timed.Equal("the trigger's call", timed.Read(timed.Target).Interrupts[0].Reason, protocol.InDoubt)
		timed.Equal("it started", strings.Contains(timed.EventNames(), "tool_call.started"), false)
	}
}
