package turn_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

var seeds = flag.Uint64("seeds", 200, "how many seeds the simulation runs")

const movesPerSeed = 120

// TestSimulation drives two conversations of one agent with random work and
// faults. Replay a failure with -v -run 'TestSimulation/^SEED$', which logs each input.
func TestSimulation(t *testing.T) {
	seen, ran := map[string]bool{}, uint64(0)
	for seed := range *seeds {
		if testing.Short() && seed%10 != 0 {
			continue
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			for _, s := range simulate(t, seed) {
				for _, kind := range s.ledger.events {
					seen[string(kind)] = true
				}
				for _, interrupt := range s.ledger.asked {
					seen[string(interrupt.Reason)] = true
				}
			}
		})
	}
	// Nineteen types of event and three reasons to park are all that the machine has.
	if ran >= 100 && len(seen) != 19+3 {
		t.Errorf("the seeds reached only %v", seen)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	hash := func() [32]byte {
		_, sum, err := simulate(t, 7)[0].store.Hash()
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	if first, second := hash(), hash(); first != second {
		t.Errorf("one seed left the states %x and %x", first, second)
	}
}

// simulation is the world around one conversation: its callers, its model, its tools and its luck.
type simulation struct {
	*driver
	calls map[string]*sending
	// stale are outcomes that no longer count: repeats, and those of abandoned effects.
	stale []turn.Input
	// decided are the decisions that were accepted.
	decided []turn.Decide
	// delayed are commands that are still on their way to the log.
	delayed []delayed
	// billed is what the model and the tools charged for the outcomes that arrived in time.
	billed turn.Spend
	trace  []turn.Input
}

// sending is what the tool's side knows of a call.
type sending struct {
	// approvals has, for each sending that may have run, how many the call had by then.
	approvals []int
	withdrawn bool
}

type delayed struct {
	tx *rows.Tx
	// first is its result if it was sent before, and zero if it is a deposed owner's.
	first fsm.Result
}

func simulate(t *testing.T, seed uint64) []*simulation {
	a := newAgent(t, seed)
	began := a.store.Time
	var conversations []*simulation
	for _, name := range []string{"", "side"} {
		s := &simulation{driver: a.converse(name), calls: map[string]*sending{}}
		s.onEffect = s.watch
		conversations = append(conversations, s)
		t.Cleanup(func() {
			if t.Failed() {
				for _, input := range s.trace {
					t.Logf("%q: %T %.300s", name, input, a.encode(input))
				}
			}
		})
	}
	conversations[0].redefine()
	for range movesPerSeed {
		conversations[a.rand.IntN(4)/3].move()
	}
	var billed, metered turn.Spend
	for _, s := range conversations {
		s.heal()
		s.billed.Tokens += s.ledger.estimated.Tokens
		s.billed.MicroUSD += s.ledger.estimated.MicroUSD
		s.audit()
		billed.Tokens, billed.MicroUSD = billed.Tokens+s.billed.Tokens, billed.MicroUSD+s.billed.MicroUSD
	}
	a.store.Read(func(r *rows.Reader) {
		for day := began; day.Before(a.store.Time.AddDate(0, 0, 1)); day = day.AddDate(0, 0, 1) {
			spend := r.SpentToday(a.Agent, day)
			metered.Tokens, metered.MicroUSD = metered.Tokens+spend.Tokens, metered.MicroUSD+spend.MicroUSD
		}
	})
	if metered != billed {
		t.Fatalf("the meter has %+v, but the runs used %+v", metered, billed)
	}
	return conversations
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

func (s *simulation) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

// text is mostly short, and now and then longer than a state may be.
func (s *simulation) text() string {
	if s.oneIn(40) {
		return strings.Repeat("long ", 2000)
	}
	return strings.Repeat("word ", s.rand.IntN(40))
}

// redefine never allows refund or save, so those must always ask.
func (s *simulation) redefine() {
	s.definition = protocol.Definition{}
	s.must(json.Unmarshal(fmt.Appendf(nil, `{"timeout": %s, "max_iterations": %d, "compaction": %s,
		"retries": {"attempts": %d, "on_exhausted": %q},
		"policy": {"allow": ["workers/mail"], "deny": ["workers/refund(amount > 90)"], "approval_timeout": %s, "budget": %s}}`,
		pick(s, "null", "null", "90"), pick(s, 2, 25), pick(s, "false", "{}", `{"window": 400}`, `{"window": 1500, "keep": 0}`),
		s.rand.IntN(3), pick(s, "ask", "fail", "wait"), pick(s, "null", "60"),
		pick(s, "null", "null", `{"tokens": 900, "per": "turn"}`, `{"usd": 0.002}`, `{"tokens": 9000, "on_exhausted": "deny"}`),
	), &s.definition))
	s.definition.Fallback = pick(s, nil, nil, []string{"spare:a"}, []string{"spare:a", "spare:b"})
	s.down = pick(s, nil, nil, []string{"fake:m"}, []string{"fake:m", "spare:a"})
	if s.oneIn(5) {
		s.definition.Output = &protocol.Output{Schema: json.RawMessage(`{"type": "number"}`)}
	}
	s.imposed, s.broken = nil, nil
	if s.oneIn(5) {
		s.imposed = []protocol.Policy{{Deny: protocol.Rules{{Pattern: pick(s, tools()...).Name}}}}
	}
	if s.oneIn(12) {
		s.broken = protocol.Errorf(protocol.InvalidRequest, "the model is gone")
	}
}

// move does one random thing. Alarms ring late, so that inputs can overtake them.
func (s *simulation) move() {
	switch n := s.rand.IntN(100); {
	case n < 4 && s.head.Run != nil && len(s.head.Run.Calls) > 0:
		s.postResult()
	case n < 55:
		s.progress(true)
	case n < 59:
		s.ask()
	case n < 62:
		s.feed(turn.Cancel{Resolution: "cancelled", DropQueue: s.oneIn(3), KeepParked: s.oneIn(3)})
	case n < 63:
		s.try(turn.Clear{}, protocol.Conflict)
	case n < 65 && len(s.head.Effects()) > 0:
		if call := pick(s, s.head.Effects()...).Call; call != nil {
			s.feed(turn.Kill{ID: call.ID})
		}
	case n < 71:
		s.store.Time = s.store.Time.Add(pick(s, time.Second, time.Second, 40*time.Second, 70*time.Second, 9*time.Hour))
	case n < 77:
		s.crash()
	case n < 82:
		s.holding, s.unprepared = !s.holding && s.oneIn(2), !s.unprepared && s.oneIn(6)
	case n < 84:
		s.redefine()
	case n < 86 && s.head.Answering() != "":
		s.streamed = []model.Part{{Kind: model.Text, Text: "so far"}}
	case n < 92 && len(s.stale) > 0:
		s.ignore(pick(s, s.stale...))
	case n < 95 && len(s.decided) > 0:
		s.ignore(pick(s, s.decided...))
	default:
		s.deliverDelayed()
	}
}

func (s *simulation) ask() {
	s.feed(turn.Ask{ID: fmt.Sprint("m", s.head.Admitted), Texts: []string{s.text()}, Outside: s.oneIn(10)})
}

// progress does one of the things that the conversation waits for.
func (s *simulation) progress(faults bool) {
	effects, interrupts := s.head.Effects(), s.head.Interrupts()
	due := s.head.Due(s.store.Time, s.holding)
	switch {
	case s.isDue() && (!faults || !s.oneIn(4)):
		s.ring()
	case len(interrupts) > 0 && (len(effects) == 0 || s.oneIn(3)):
		s.decide(interrupts)
	case len(effects) > 0:
		s.finish(pick(s, effects...), faults)
	case due.After(s.store.Time):
		s.store.Time = due
	case faults:
		s.ask()
	default:
		s.t.Fatalf("stuck: nothing is in flight, due or asked in %s", s.encode(s.head))
	}
}

func (s *simulation) decide(interrupts []protocol.Interrupt) {
	decide := turn.Decide{By: "sam"}
	for _, i := range s.rand.Perm(len(interrupts))[:1+s.rand.IntN(len(interrupts))] {
		verdict := pick(s, protocol.Approved, protocol.Approved, protocol.Approved, protocol.Rejected)
		decide.Decisions = append(decide.Decisions, protocol.Decision{ID: interrupts[i].ID, Decision: verdict, Note: pick(s, "", "fine")})
	}
	if expiry := s.head.Expiry(); !expiry.IsZero() && !expiry.After(s.store.Time) {
		s.try(decide, protocol.Conflict)
		return
	}
	s.feed(decide)
	s.decided = append(s.decided, decide)
}

// finish delivers an effect's outcome.
func (s *simulation) finish(effect turn.Effect, faults bool) {
	var input turn.Input
	if effect.Call != nil {
		input = s.callEnded(effect.Call, faults)
	} else {
		ended := s.modelEnded(effect.ModelCall, faults)
		s.billed.Tokens += ended.Response.Usage.Input + ended.Response.Usage.Output
		s.billed.MicroUSD += ended.Cost.MicroUSD
		input = ended
	}
	s.feed(input)
	s.noteStale(input)
}

func (s *simulation) modelEnded(modelCall *turn.ModelCall, faults bool) turn.ModelEnded {
	ended := turn.ModelEnded{ID: modelCall.ID, Cost: &protocol.Cost{}}
	if faults && s.oneIn(4) {
		ended.Error = pick(s,
			&model.Error{Type: "overloaded", Retryable: true}, &model.Error{Type: "overloaded", Retryable: true, RetryAfter: time.Minute},
			&model.Error{Type: "unauthorized"}, &model.Error{Type: model.ContextOverflow})
		ended.Error.Message = s.text()
		if s.oneIn(3) {
			ended.Response.Usage, ended.Cost.MicroUSD = model.Usage{Input: 40, Output: 2}, 7
		}
		return ended
	}
	ended.Cost.MicroUSD = s.rand.Int64N(500)
	ended.Response = model.Response{
		Usage: model.Usage{Input: pick(s, 0, int64(s.head.Context.Tokens)), Output: s.rand.Int64N(60)},
		Parts: []model.Part{{Kind: model.Text, Text: pick(s, s.text(), s.text(), s.text(), "42")}},
	}
	if !faults {
		return ended
	}
	if s.oneIn(8) {
		ended.Response.Finish = pick(s, model.FinishLength, model.FinishRefused)
	}
	for range pick(s, 0, 0, 1, 1, 2, 3, 11) {
		arguments := fmt.Sprintf(`{"amount": %d, "text": %q}`, s.rand.IntN(100), s.text())
		if s.oneIn(12) {
			arguments = pick(s, `{"amount": "all"}`, `{"amount":`, "")
		}
		part := model.NewCall("workers__"+pick(s, "look", "look", "browse", "save", "mail", "refund", "refund", "nothing"), arguments)
		part.ProviderID = "call_0"
		ended.Response.Parts = append(ended.Response.Parts, part)
	}
	return ended
}

func (s *simulation) callEnded(call *turn.Call, faults bool) turn.CallEnded {
	outcome, known := tool.Outcome{Fate: tool.Answered, Text: s.text(), IsError: s.oneIn(8)}, s.calls[call.ID]
	if faults && s.oneIn(2) {
		outcome.Fate = pick(s, tool.MayHaveRun, tool.MayHaveRun, tool.NotSent, tool.Changed)
	}
	if faults && s.oneIn(4) {
		outcome = s.awaiting()
	} else if call.Wait != nil && outcome.Fate != tool.Answered {
		outcome.Fate = tool.MayHaveRun // it has arrived
	}
	switch outcome.Fate {
	case tool.Answered:
		outcome.CostMicroUSD = new(s.rand.Int64N(100))
		s.billed.MicroUSD += *outcome.CostMicroUSD
	case tool.NotSent, tool.Changed:
		known.approvals = known.approvals[:len(known.approvals)-1]
		known.withdrawn = known.withdrawn || outcome.Fate == tool.Changed
	}
	return turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: outcome}
}

// watch judges each call as it goes out, by the tool's own nature and the approvals in the log.
func (s *simulation) watch(effect turn.Effect) {
	s.ledger.require(!s.holding, "a holding conversation starts nothing", effect.Key)
	call := effect.Call
	if call == nil || call.Wait != nil { // a check sends nothing
		return
	}
	if s.calls[call.ID] == nil {
		s.calls[call.ID] = &sending{}
	}
	known, approvals, specs := s.calls[call.ID], s.ledger.approvals[call.ID], tools()
	hints := specs[slices.IndexFunc(specs, func(spec tool.Spec) bool { return spec.Name == call.Name })].Hints
	if known.withdrawn {
		hints = tool.Hints{}
	}
	_, asked := s.ledger.asked[call.ID]
	if asked || !hints.ReadOnly && call.Name != "workers/mail" {
		s.ledger.require(approvals > 0, "a call that changes things never goes out without its approval", call)
	}
	if n := len(known.approvals); n > 0 && !hints.Repeatable() {
		s.ledger.require(approvals > known.approvals[n-1], "nor again without a new one", call)
	}
	for _, imposed := range s.imposed {
		s.ledger.require(imposed.Deny[0].Pattern != call.Name, "an imposed deny holds at each call", call)
	}
	known.approvals = append(known.approvals, approvals)
}

// try takes a step that may be refused with that type of error.
func (s *simulation) try(input turn.Input, refusal protocol.ErrorType) {
	s.trace = append(s.trace, input)
	before := s.head.Effects()
	if _, err := s.step(input); err != nil && protocol.TypeOf(err) != refusal {
		s.t.Fatalf("%T: %v", input, err)
	}
	for _, effect := range before {
		if !slices.ContainsFunc(s.head.Effects(), func(e turn.Effect) bool { return e.Key == effect.Key }) {
			s.noteStale(lateOutcome(effect))
		}
	}
	if s.last != nil && s.oneIn(10) {
		s.delayed = append(s.delayed, delayed{s.last, s.lastResult})
	}
	s.checkSize()
}

func (s *simulation) feed(input turn.Input) { s.try(input, "none") }

func lateOutcome(effect turn.Effect) turn.Input {
	if call := effect.Call; call != nil {
		return turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: tool.Outcome{Fate: tool.Answered, Text: "late"}}
	}
	return turn.ModelEnded{ID: effect.ModelCall.ID, Response: model.Response{Usage: model.Usage{Output: 1}}}
}

// checkSize allows for a few short texts, and one for each call.
func (s *simulation) checkSize() {
	limit := 6 << 10
	if s.head.Run != nil {
		limit += len(s.head.Run.Calls) * (5 << 9)
	}
	size := len(s.encode(s.head))
	s.ledger.require(size <= limit, "the state stays small", size)
}

// ignore feeds an input that must change nothing. That also proves that Due had left nothing to do.
func (s *simulation) ignore(input turn.Input) {
	for s.isDue() {
		s.ring()
	}
	sequence, before := s.head.Sequence, s.fingerprint(s.head.State)
	s.feed(input)
	s.ledger.require(s.head.Sequence == sequence && bytes.Equal(before, s.fingerprint(s.head.State)), "a late or repeated input changes nothing", input)
}

// crash loses the owner, with whatever it had in flight, and with a last step that reaches the log too late.
func (s *simulation) crash() {
	if p, refusal := s.propose(turn.Cancel{Resolution: "cancelled", DropQueue: true}); refusal == nil {
		s.delayed = append(s.delayed, delayed{tx: p.tx})
	}
	s.reload()
	s.feed(turn.Resume{})
}

func (s *simulation) deliverDelayed() {
	for _, command := range s.delayed {
		switch result := s.store.Send(command.tx); {
		case result.Outcome == fsm.Expired:
		case command.first == fsm.Result{}:
			s.ledger.require(result.Outcome == fsm.Refused, "a deposed owner commits nothing", result)
		default:
			s.ledger.require(result.Position == command.first.Position, "a command applies once", result)
		}
	}
	s.delayed = nil
}

// heal stops the faults, and requires all the work to end.
func (s *simulation) heal() {
	s.holding, s.unprepared = false, false
	s.deliverDelayed()
	for moves := 0; s.head.Run != nil || s.head.Pending() > 0; moves++ {
		s.ledger.require(moves < 500, "all work ends once the faults stop", s.head.Run)
		s.progress(false)
	}
	s.ledger.require(s.head.Due(s.store.Time, false).IsZero(), "an idle conversation has no alarm", s.head)
}

// audit compares the rows with what was seen on the way.
func (s *simulation) audit() {
	s.reload()
	s.store.Read(func(r *rows.Reader) {
		events := s.log(r)
		s.ledger.require(len(events) == len(s.ledger.events), "each event is stored once", len(events))
		for i, event := range events {
			s.ledger.require(event.Type == s.ledger.events[i] && event.Sequence == fmt.Sprintf("%012d", i+1), "the log has no gaps", event)
		}
	})
	sum := protocol.Totals{LastAt: s.head.Totals.LastAt}
	for _, record := range s.records() {
		sum.Runs++
		if record.Status == protocol.RunFailed {
			sum.Failed++
		}
		sum.ToolCalls += record.ToolCalls
		sum.InputTokens += record.InputTokens
		sum.OutputTokens += record.OutputTokens
		sum.CostMicroUSD += record.CostMicroUSD
	}
	s.ledger.require(sum == s.head.Totals, "the totals are the sum of the runs", sum)
	s.ledger.require(sum.ToolCalls == int64(len(s.ledger.finished)), "each call has a result", sum)
	s.ledger.require(s.billed == turn.Spend{Tokens: sum.InputTokens + sum.OutputTokens, MicroUSD: sum.CostMicroUSD}, "the runs hold all that was billed", s.billed)
}
