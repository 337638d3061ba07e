package turn_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// tools has one of each kind.
func tools() []tool.Spec {
	anything := json.RawMessage(`{"type":"object"}`)
	return []tool.Spec{
		{Name: "workers/look", Schema: anything, Hints: tool.Hints{ReadOnly: true}},
		{Name: "workers/browse", Schema: anything, Hints: tool.Hints{ReadOnly: true, Outside: true}},
		{Name: "workers/save", Schema: anything, Hints: tool.Hints{Idempotent: true}},
		{Name: "workers/mail", Schema: anything},
		{Name: "workers/refund", Schema: json.RawMessage(`{"type":"object","properties":{"amount":{"type":"number"}}}`)},
	}
}

// agent is what its conversations share: a store, a clock, a definition and a meter.
type agent struct {
	rows.Agent
	t     *testing.T
	store *rowstest.Store
	rand  *rand.Rand
	plans plan.Cache

	definition protocol.Definition
	imposed    []protocol.Policy
	broken     *protocol.Error
	unprepared bool
	// down are the models whose breaker is open.
	down []string
}

func newAgent(t *testing.T, seed uint64) *agent {
	return &agent{
		Agent: rows.Agent{ID: "acme/shop", Generation: "0123456789ab"},
		t:     t, store: rowstest.New(t), rand: rand.New(rand.NewPCG(seed, 0)),
	}
}

func (a *agent) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *agent) encode(value any) []byte {
	encoded, err := rows.Encode(value)
	a.must(err)
	return encoded
}

func (a *agent) pin() rows.Pin {
	pin := rows.Pin{Definition: a.definition, Tools: tools(), Broken: a.broken}
	pin.Policies = append([]protocol.Policy{*cmp.Or(a.definition.Policy, &protocol.Policy{})}, a.imposed...)
	pin.Definition.Model, pin.Definition.Policy = cmp.Or(a.definition.Model, "fake:m"), nil
	return pin
}

// driver stands for a conversation's owner. It commits each step as an owner
// does, answers the machine from the rows alone, and holds it to the ledger.
type driver struct {
	*agent
	id       rows.Conversation
	head     rows.Head
	plan     *turn.Plan
	holding  bool
	streamed []model.Part
	ledger   ledger
	// onEffect hears of each effect as it starts.
	onEffect func(turn.Effect)
	// last is the newest command, with its result.
	last       *rows.Tx
	lastResult fsm.Result
}

func (a *agent) converse(name string) *driver {
	return &driver{agent: a, id: a.Conversation(name), head: rows.Head{Owner: 1}, ledger: newLedger(a.t)}
}

// proposal is a step that is not committed yet.
type proposal struct {
	turn.Output
	tx   *rows.Tx
	head rows.Head
}

func (d *driver) propose(inputs ...turn.Input) (proposal, error) {
	env := turn.Env{Now: d.store.Time, Rand: d.rand, Holding: d.holding, Level: capability.Newest, World: d}
	if d.head.Run != nil {
		env.Plan = d.plan
	}
	before := d.fingerprint(d.head.State)
	out, refusal := turn.Step(d.head.State, env, inputs...)
	if after := d.fingerprint(d.head.State); !bytes.Equal(before, after) {
		d.t.Fatalf("Step changed its input from\n%s\nto\n%s", before, after)
	}
	if refusal != nil {
		return proposal{}, refusal
	}
	p := proposal{Output: out, tx: d.store.Begin(), head: d.head}
	p.head.State = out.State
	p.head.Sequence += uint64(len(out.Events))
	p.tx.Require(d.id.Head(), d.head.Revision)
	d.write(&p)
	return p, nil
}

// fingerprint is a state's JSON, and the arguments that the JSON leaves out.
func (d *driver) fingerprint(state turn.State) []byte {
	encoded := d.encode(state)
	if state.Run != nil {
		for _, call := range state.Run.Calls {
			encoded = append(encoded, call.Arguments...)
		}
	}
	return encoded
}

func (d *driver) write(p *proposal) {
	tx, id, before, now := p.tx, d.id, d.head, d.store.Time
	tx.Save(id.Head(), p.head)
	eventlog.Append(tx, id, now, before.Sequence+1, p.Events)
	if p.Plan != nil {
		tx.Save(id.Pin(), d.pin())
	}
	if p.Cleared {
		tx.DeleteRange(id.Entry(0), id.Entry(before.History))
		tx.Delete(id.Summary())
	}
	if p.Summary != nil {
		tx.Put(id.Summary(), []byte(*p.Summary))
	}
	for i, entry := range p.Entries {
		tx.Save(id.Entry(before.History+uint64(i)), entry)
	}
	for _, message := range p.Queued {
		tx.Save(id.Queued(message.Number), message)
	}
	for _, ended := range p.Ended {
		tx.Delete(id.Queued(ended.Number))
		tx.Save(id.Run(ended.Number), ended.Record)
	}
	for _, verdict := range p.Verdicts {
		tx.Put(id.Verdict(verdict.ID), []byte(verdict.Decision))
	}
	for _, budget := range p.Granted {
		tx.Grant(d.Agent, now, budget)
	}
	tx.Charge(d.Agent, now, p.Spend)
}

// step commits the inputs, and starts the effects that are new.
func (d *driver) step(inputs ...turn.Input) (turn.Output, error) {
	p, refusal := d.propose(inputs...)
	if refusal != nil {
		return turn.Output{}, refusal
	}
	if d.last, d.lastResult = p.tx, d.store.Send(p.tx); d.lastResult.Outcome != fsm.Applied {
		d.t.Fatalf("the owner's step was not applied: %+v", d.lastResult)
	}
	before := d.head
	d.head, d.plan = p.head, cmp.Or(p.Plan, d.plan)
	d.head.Revision = d.lastResult.Position
	if d.head.Answering() != before.Answering() {
		d.streamed = nil
	}
	d.ledger.record(p.Output)
	for _, effect := range d.head.Effects() {
		if !slices.ContainsFunc(before.Effects(), func(e turn.Effect) bool { return e.Key == effect.Key }) {
			d.ledger.start(effect, d.prompt)
			d.onEffect(effect)
		}
	}
	return p.Output, nil
}

// prompt is the history that a model call is sent.
func (d *driver) prompt(modelCall *turn.ModelCall) []turn.Entry {
	entries := d.Context()
	if modelCall.Cut != 0 {
		return entries[:modelCall.Cut-d.head.Context.From]
	}
	return entries
}

// reload forgets all but the rows, as a new owner does. It must step with Resume next.
func (d *driver) reload() {
	held := d.fingerprint(d.head.State)
	d.plan, d.streamed, d.holding = nil, nil, false
	d.store.Read(func(r *rows.Reader) {
		d.head = r.FullHead(d.id)
		if pin := (rows.Pin{}); r.Load(d.id.Pin(), &pin) != 0 {
			d.plan = d.follow(pin)
		}
	})
	if stored := d.fingerprint(d.head.State); !bytes.Equal(held, stored) {
		d.t.Fatalf("the rows hold\n%s\nbut the owner held\n%s", stored, held)
	}
	d.head.Owner++
}

// isDue reports whether the owner's alarm would ring.
func (d *driver) isDue() bool {
	due := d.head.Due(d.store.Time, d.holding || d.unprepared && d.head.Run == nil)
	return !due.IsZero() && !due.After(d.store.Time)
}

// ring takes the step that the alarm asks for. One that changed nothing would be asked for again without end.
func (d *driver) ring() turn.Output {
	before := d.fingerprint(d.head.State)
	out, err := d.step()
	if d.must(err); bytes.Equal(before, d.fingerprint(d.head.State)) {
		d.t.Fatalf("a step is due at %v, but it changes nothing in %s", d.store.Time, before)
	}
	return out
}

func (d *driver) follow(pin rows.Pin) *turn.Plan {
	followed, err := d.plans.Follow(pin)
	d.must(err)
	return &followed.Plan
}

func (d *driver) NextPlan() *turn.Plan {
	if d.unprepared {
		return nil
	}
	return d.follow(d.pin())
}

func (d *driver) Queued(number uint64) (message turn.Message) {
	d.store.Read(func(r *rows.Reader) {
		if r.Load(d.id.Queued(number), &message) == 0 {
			d.t.Fatalf("waiting message %d is not stored", number)
		}
	})
	return message
}

func (d *driver) Context() (entries []turn.Entry) {
	d.store.Read(func(r *rows.Reader) { entries = r.Entries(d.id, d.head.Context.From, d.head.History) })
	return entries
}

func (d *driver) Streamed() []model.Part { return d.streamed }

func (d *driver) Served() model.Served {
	return model.Served{Bytes: turn.Entry{Message: model.Message{Parts: d.streamed}}.Size()}
}

// Cost is a millionth of a dollar for each token.
func (d *driver) Cost(_ string, usage model.Usage) *protocol.Cost {
	return &protocol.Cost{MicroUSD: usage.Input + usage.Output, Source: "catalog"}
}

func (d *driver) Down(name string) bool { return slices.Contains(d.down, name) }

func (d *driver) Decided(interrupt string) (verdict protocol.Verdict) {
	d.store.Read(func(r *rows.Reader) { verdict = protocol.Verdict(r.Get(d.id.Verdict(interrupt)).Value) })
	return verdict
}

func (d *driver) Spent(budget policy.Budget, unsaved turn.Spend) (spent bool) {
	d.store.Read(func(r *rows.Reader) { spent = r.Spent(d.Agent, d.store.Time, budget, unsaved) })
	return spent
}

func (d *driver) Forbids(call policy.Call) (policy.Decision, bool) {
	stack, err := policy.Compile(d.imposed...)
	d.must(err)
	return stack.Denies(call)
}

// records returns the runs that have ended, and then the current one.
func (d *driver) records() []turn.Record {
	records := make([]turn.Record, d.head.Started())
	d.store.Read(func(r *rows.Reader) {
		for i := range records {
			if r.Load(d.id.Run(uint64(i)), &records[i]) == 0 {
				records[i] = d.head.Run.Record
				records[i].To = d.head.History
			}
		}
	})
	return records
}

// log returns the stored events.
func (d *driver) log(r *rows.Reader) (events []protocol.Event) {
	for page := (eventlog.Page{More: true}); page.More; {
		page = eventlog.Of("test", d.id).Read(r, page.Next, protocol.MaxPageSize, func(protocol.EventType) bool { return true })
		events = append(events, page.Events...)
	}
	return events
}
