package check

import (
	"slices"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// sound is a history that keeps every promise: a refund that is approved, falls into
// doubt and is approved again; a message behind it; and a trigger that missed two times.
func sound() *history.History {
	paid := history.Spend{Tokens: 100, MicroUSD: 5}
	log := []history.Event{
		{Type: protocol.EventMessageCreated, ID: "m1"},
		{Type: protocol.EventRunStarted, ID: "r1", Messages: []string{"m1"}},
		{Type: protocol.EventMessageCreated, ID: "m2"},
		{Type: protocol.EventMessageStarted, ID: "msg_a", Run: "r1"},
		{Type: protocol.EventMessageCompleted, ID: "msg_a", Status: "ok", Text: "hi", Spend: paid},
		{Type: protocol.EventRunInterrupted, Interrupts: map[string]string{"c1": "c1"}},
		{Type: protocol.EventInterruptResolved, ID: "c1", Status: "approved"},
		{Type: protocol.EventToolCallStarted, ID: "c1", Run: "r1"},
		{Type: protocol.EventToolCallCompleted, ID: "c1", Status: "in_doubt"},
		{Type: protocol.EventRunInterrupted, Interrupts: map[string]string{"i2": "c1"}},
		{Type: protocol.EventInterruptResolved, ID: "i2", Status: "approved"},
		{Type: protocol.EventToolCallStarted, ID: "c1", Run: "r1"},
		{Type: protocol.EventToolCallCompleted, ID: "c1", Status: "ok"},
		{Type: protocol.EventRunCompleted, ID: "r1"},
		{Type: protocol.EventRunStarted, ID: "r2", Messages: []string{"m2"}},
		{Type: protocol.EventMessageStarted, ID: "msg_b", Run: "r2"},
		{Type: protocol.EventMessageCompleted, ID: "msg_b", Status: "cancelled"},
		{Type: protocol.EventRunCancelled, ID: "r2", Status: "cancelled"},
		{Type: protocol.EventTriggerFired, Status: "missed", Missed: 2},
		{Type: protocol.EventTriggerFired, Status: "asked"},
		{Type: protocol.EventMessageCreated, ID: "msg_c", Text: "got delivery-1"},
		{Type: protocol.EventRunStarted, ID: "r3", Messages: []string{"msg_c"}},
		{Type: protocol.EventRunFailed, ID: "r3"},
	}
	var digests []uint64
	var seen []history.Seen
	for i := range log {
		log[i].Sequence, log[i].Digest = i+1, uint64(100+i)
		digests = append(digests, log[i].Digest)
		seen = append(seen, history.Seen{Agent: "a", Sequence: i + 1, Digest: log[i].Digest})
	}
	seen[4].Deltas = new("hi")
	ops := []history.Op{
		{Kind: history.Ask, Agent: "a", Key: "m1"},
		{Kind: history.Ask, Agent: "a", Key: "m2"},
		{Kind: history.Decide, Agent: "a", Key: "c1", Value: "approved"},
		{Kind: history.Decide, Agent: "a", Key: "i2", Value: "approved"},
		{Kind: history.Cancel, Agent: "a"},
		{Kind: history.Deliver, Agent: "a", Key: "delivery-1"},
		{Kind: history.Store, Key: "S"},
		{Kind: history.Define, Agent: "a", Value: "v1"},
		{Kind: history.Define, Agent: "a", Value: "v2", Outcome: history.Unknown},
		{Kind: history.Read, Agent: "a", Value: "v1"},
		{Kind: history.Read, Agent: "a", Value: "v2"},
		{Kind: history.Use, Key: "t"},
		{Kind: history.Revoke, Key: "t"},
		{Kind: history.Use, Key: "t", Outcome: history.Refused, Status: 401},
		{Kind: history.Ask, Agent: "a", Key: "m3", Outcome: history.Unknown, Status: 503},
	}
	for i := range ops {
		ops[i].Call, ops[i].Return = time.Duration(10*i+1), time.Duration(10*i+5)
		if ops[i].Outcome == "" {
			ops[i].Outcome, ops[i].Status = history.OK, 200
		}
	}
	return &history.History{
		Ops: ops,
		Executions: []history.Execution{
			{Agent: "a", Call: "c1", Once: true, At: 26}, {Agent: "a", Call: "c1", Once: true, At: 36},
		},
		Streams: []history.Stream{{Agent: "a", Events: seen}},
		Clocks: []history.Clock{{
			Agent: "a", From: time.Unix(10, 0), To: time.Unix(13, 0), First: 1, Last: len(log),
		}},
		Shared:   []history.SharedBudget{{Agents: []string{"a"}, Tokens: 1, Spent: paid}},
		Audit:    []history.Act{{Type: "wardrik.secret.set", Name: "S"}},
		Replicas: []history.Replica{{Node: "n1", Index: 9, Hash: "x"}, {Node: "n2", Index: 9, Hash: "x"}},
		Agents: []history.Agent{{
			ID: "a", Budget: 101, Log: log, Copies: map[string][]uint64{"n2": digests}, Runs: []history.Spend{paid},
			Totals: paid, Meter: new(paid),
		}},
	}
}

func TestASoundHistoryPasses(t *testing.T) {
	if found := All(sound()); len(found) > 0 {
		t.Fatal(found)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	type H = *history.History
	type A = *history.Agent
	event := func(h H, sequence int) *history.Event { return &h.Agents[0].Log[sequence-1] }
	again := func(h H, sequence int) { h.Agents[0].Log = append(h.Agents[0].Log, *event(h, sequence)) }
	cases := []struct {
		check, name string
		spoil       func(H)
	}{
		{"messages", "lost", func(h H) { h.Ops[14].Outcome = history.OK }},
		{"messages", "twice", func(h H) { again(h, 3) }},
		{"messages", "out of order", func(h H) { h.Ops[0].Key, h.Ops[1].Key = "m2", "m1" }},
		{"messages", "refused", func(h H) { h.Ops[1].Outcome = history.Refused }},
		{"messages", "delivered twice", func(h H) { again(h, 21) }},
		{"decisions", "lost", func(h H) { event(h, 11).Type = protocol.EventRunResumed }},
		{"decisions", "twice", func(h H) { again(h, 7) }},
		{"decisions", "reversed", func(h H) { event(h, 7).Status = "rejected" }},
		{"decisions", "one cancel for two runs", func(h H) { again(h, 18) }},
		{"order", "decisions swapped", func(h H) { h.Ops[2].Key, h.Ops[3].Key = "i2", "c1" }},
		{"order", "a decision before an earlier message", func(h H) { h.Ops[1].Call, h.Ops[1].Return = 27, 28 }},
		{"cancels", "lost", func(h H) { h.Ops[4].Key, h.Ops[4].Call, h.Ops[4].Return = "i2", 27, 28 }},
		{"acts", "lost", func(h H) { h.Audit = nil }},
		{"acts", "twice", func(h H) { h.Audit = append(h.Audit, h.Audit...) }},
		{"logs", "gap", func(h H) { event(h, 23).Sequence++ }},
		{"logs", "unequal", func(h H) { h.Agents[0].Copies["n2"][3]++ }},
		{"replicas", "unequal", func(h H) { h.Replicas[1].Hash = "y" }},
		{"replicas", "apart", func(h H) { h.Replicas[1].Index++ }},
		{"replicas", "not compared", func(h H) { h.Replicas = nil }},
		{"runs", "ends twice", func(h H) { again(h, 23) }},
		{"runs", "never ends", func(h H) { h.Agents[0].Log = h.Agents[0].Log[:22] }},
		{"runs", "never starts", func(h H) { h.Agents[0].Log = h.Agents[0].Log[:21] }},
		{"runs", "out of turn", func(h H) { event(h, 15).Messages = []string{"m1"} }},
		{"runs", "call left open", func(h H) { event(h, 13).Type = protocol.EventRunResumed }},
		{"runs", "status against the log", func(h H) { h.Agents[0].Busy = true }},
		{"calls", "uncommitted", func(h H) {
			h.Executions = append(h.Executions, history.Execution{Agent: "a", Call: "c9"})
		}},
		{"calls", "once too often", func(h H) { h.Executions = append(h.Executions, h.Executions[1]) }},
		{"calls", "again with no new approval", func(h H) { event(h, 11).Status = "rejected" }},
		{"calls", "before its approval", func(h H) { h.Executions[1].At = 27 }},
		{"calls", "said not to have run", func(h H) { event(h, 9).Status = "not_run" }},
		{"calls", "said to have run", func(h H) { h.Executions = nil }},
		{"delegation", "child never began", inTree(func(_ H, _, child A) { child.Log = nil })},
		{"delegation", "child began twice", inTree(func(_ H, _, child A) { child.Log = append(child.Log, child.Log...) })},
		{"delegation", "child never ended", inTree(func(_ H, _, child A) { child.Log = child.Log[:4] })},
		{"delegation", "failure as an answer", inTree(func(_ H, _, child A) { child.Log[4].Type = protocol.EventRunFailed })},
		{"delegation", "answer as a failure", inTree(func(_ H, parent, _ A) { parent.Log[4].Status = "tool_error" })},
		{"delegation", "cost lost", inTree(func(_ H, parent, _ A) { parent.Delegated.Tokens = 0 })},
		{"delegation", "cost twice", inTree(func(_ H, parent, _ A) { parent.Delegated.MicroUSD *= 2 })},
		{"results", "lost", inTree(func(_ H, _, child A) { child.Log[3].Status = "in_doubt" })},
		{"results", "twice", inTree(func(_ H, _, child A) { child.Log = append(child.Log, child.Log[3]) })},
		{"results", "refused", inTree(func(h H, _, _ A) { h.Ops[len(h.Ops)-1].Outcome = history.Refused })},
		{"clocks", "time lost", func(h H) { event(h, 19).Missed = 1 }},
		{"clocks", "time used twice", func(h H) { h.Clocks[0].To = time.Unix(12, 0) }},
		{"clocks", "message unasked", func(h H) { event(h, 20).Status = "busy" }},
		{"spend", "runs", func(h H) { h.Agents[0].Runs = nil }},
		{"spend", "totals", func(h H) { h.Agents[0].Totals.Tokens++ }},
		{"spend", "meter", func(h H) { h.Agents[0].Meter.MicroUSD++ }},
		{"spend", "shared meter", func(h H) { h.Shared[0].Spent.Tokens++ }},
		{"spend", "left reserved", func(h H) { h.Shared[0].Reserved = 1 }},
		{"spend", "over a shared budget", func(h H) { h.Shared[0].Tokens = 0 }},
		{"spend", "over budget", func(h H) { h.Agents[0].Budget = 100 }},
		{"readers", "gap", func(h H) { h.Streams[0].Events = slices.Delete(h.Streams[0].Events, 2, 3) }},
		{"readers", "repeat", func(h H) {
			h.Streams[0].Events = slices.Insert(h.Streams[0].Events, 2, h.Streams[0].Events[1])
		}},
		{"readers", "left behind", func(h H) { h.Streams[0].Events = h.Streams[0].Events[:22] }},
		{"readers", "another event", func(h H) { h.Streams[0].Events[2].Digest++ }},
		{"readers", "text repeated", func(h H) { h.Streams[0].Events[4].Deltas = new("hihi") }},
		{"linearizable", "stale read", func(h H) { h.Ops[9].Value = "" }},
		{"linearizable", "read goes back", func(h H) { h.Ops[9].Value, h.Ops[10].Value = "v2", "v1" }},
		{"linearizable", "refused define is read", func(h H) { h.Ops[8].Outcome = history.Refused }},
		{"linearizable", "read before its define", func(h H) { h.Ops[8].Call = 200 }},
		{"linearizable", "revoked token works", func(h H) { h.Ops[13].Outcome, h.Ops[13].Status = history.OK, 200 }},
		{"answers", "internal error", func(h H) { h.Ops[14].Status = 500 }},
		{"answers", "client gave up", func(h H) { h.Ops = append(h.Ops, history.Op{Kind: history.GiveUp}) }},
	}
	tried := map[string]bool{}
	for _, c := range cases {
		h := sound()
		c.spoil(h)
		tried[c.check] = true
		if found := All(h); !slices.ContainsFunc(found, func(v Violation) bool { return v.Check == c.check }) {
			t.Errorf("%s did not find %q; found: %v", c.check, c.name, found)
		}
	}
	for _, c := range checks {
		if !tried[c.name] {
			t.Errorf("nothing shows that %s can fail", c.name)
		}
	}
}

func TestLevelTellsASawtoothFromALeak(t *testing.T) {
	var sawtooth, leak []float64
	for i := range 100 {
		sawtooth, leak = append(sawtooth, float64(min(i, 30)+i%7*10)), append(leak, float64(30+i+i%7))
	}
	if _, _, level := Level(sawtooth, 1); !level {
		t.Error("a sawtooth is taken for a leak")
	}
	if _, _, level := Level(leak, 1); level {
		t.Error("a leak is taken for level")
	}
}
