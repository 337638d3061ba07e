package fsm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"
)

// model is what the store promises, in maps.
type model struct {
	rows      map[string]Row
	results   map[string]Result // by a command's bytes
	applied   map[ID]Position
	logTime   time.Time
	lastWrite Position
}

// drawn is a command, and its writes as they act on the model.
type drawn struct {
	*Command
	writes []func(at Position)
}

// apply also reports whether the ID is so old that the store may have forgotten it.
func (m *model) apply(c drawn, at Position) (result Result, mayExpire bool) {
	old := time.UnixMilli(c.ID.millis()).Before(m.logTime.Add(-ResultRetention))
	earlier, seen := m.results[string(c.Encode())]
	if where, ok := m.applied[c.ID]; ok && earlier.Outcome != Applied {
		return Result{Outcome: AppliedEarlier, Position: where}, old
	}
	if seen {
		return earlier, old
	}
	if old {
		return Result{Outcome: Expired, Position: at}, true
	}
	result = Result{Outcome: Applied, Position: at}
	if i := slices.IndexFunc(c.Checks, func(k Check) bool { return m.rows[k.Key].Revision != k.Revision }); i >= 0 {
		result = Result{Refused, at, i}
	}
	if len(c.writes) == 0 {
		return result, false
	}
	m.results[string(c.Encode())] = result
	if result.Outcome == Applied {
		m.applied[c.ID], m.lastWrite = at, at
		for _, write := range c.writes {
			write(at)
		}
	}
	return result, false
}

var anyKey = rapid.Custom(func(t *rapid.T) string {
	head := rapid.SampledFrom([]string{"\x01", "a", "b", "\xff"}).Draw(t, "head")
	return head + rapid.SampledFrom([]string{"", "\x00", "a", "\xff"}).Draw(t, "tail")
})

func (m *model) drawWrite(t *rapid.T, c *Command) func(at Position) {
	key, data := anyKey.Draw(t, "key"), rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "value")
	deleteIf := func(doomed func(key string) bool) func(Position) {
		return func(Position) { maps.DeleteFunc(m.rows, func(k string, _ Row) bool { return doomed(k) }) }
	}
	switch rapid.SampledFrom([]op{opPut, opAppend, opAdd, opDelete, opDeletePrefix, opDeleteRange}).Draw(t, "op") {
	case opPut:
		c.Put(key, data)
		return func(at Position) { m.rows[key] = Row{data, at} }
	case opAppend:
		c.Append(key, data)
		return func(at Position) { m.rows[key+at.Key()] = Row{data, at} }
	case opAdd:
		delta := rapid.Int64Range(-9, 9).Draw(t, "delta")
		c.Add(key, delta, 1)
		return func(at Position) {
			n := Counters(m.rows[key].Value, 2)
			m.rows[key] = Row{encodeCounters([]int64{n[0] + delta, n[1] + 1}), at}
		}
	case opDelete:
		c.Delete(key)
		return deleteIf(func(k string) bool { return k == key })
	case opDeletePrefix:
		c.DeletePrefix(key)
		return deleteIf(func(k string) bool { return strings.HasPrefix(k, key) })
	default:
		to := anyKey.Draw(t, "to")
		c.DeleteRange(key, to)
		return deleteIf(func(k string) bool { return key <= k && k < to })
	}
}

// modelRun drives a store and the model through one history.
type modelRun struct {
	model
	r    *replica
	sent []drawn
}

func (m *modelRun) drawCommand(t *rapid.T) drawn {
	c := drawn{Command: &Command{ID: idAt(m.r.now, rapid.Byte().Draw(t, "id"))}}
	if reuse := rapid.IntRange(0, 4).Draw(t, "reuse"); reuse > 2 && len(m.sent) > 0 {
		earlier := m.sent[rapid.IntRange(0, len(m.sent)-1).Draw(t, "earlier")]
		c.ID = earlier.ID
		if reuse == 4 {
			return earlier
		}
	}
	for _, key := range rapid.SliceOfN(anyKey, 0, 2).Draw(t, "checks") {
		c.Require(key, rapid.SampledFrom([]Position{m.rows[key].Revision, 0, m.lastWrite}).Draw(t, "revision"))
	}
	for range rapid.IntRange(0, 4).Draw(t, "writes") {
		c.writes = append(c.writes, m.drawWrite(t, c.Command))
	}
	m.sent = append(m.sent, c)
	return c
}

// drawEntry applies an entry to the model, and returns it with a check of the store's answer.
func (m *modelRun) drawEntry(t *rapid.T) (*raft.Log, func(*EntryResult)) {
	m.r.now = m.r.now.Add(time.Duration(rapid.IntRange(-30, 120).Draw(t, "seconds")) * time.Second)
	if m.r.now.After(m.logTime) {
		m.logTime = m.r.now
	}
	n := rapid.IntRange(0, 4).Draw(t, "commands")
	commands, want, mayExpire := make([]*Command, n), make([]Result, n), make([]bool, n)
	for slot := range n {
		c := m.drawCommand(t)
		commands[slot] = c.Command
		want[slot], mayExpire[slot] = m.apply(c, position(1, m.r.index+1, slot))
	}
	lastWrite := m.lastWrite
	return m.r.entry(commands...), func(got *EntryResult) {
		equal(t, "last write", got.LastWrite, lastWrite)
		equal(t, "results", len(got.Results), n)
		for slot, result := range got.Results {
			if !mayExpire[slot] || result.Outcome != Expired {
				equal(t, "result", result, want[slot])
			}
		}
	}
}

func (m *modelRun) applyBatch(t *rapid.T) {
	n := rapid.IntRange(1, 3).Draw(t, "entries")
	logs, checks := make([]*raft.Log, n), make([]func(*EntryResult), n)
	for i := range n {
		logs[i], checks[i] = m.drawEntry(t)
	}
	for i, result := range m.r.feed(logs...) {
		checks[i](result)
	}
}

func (m *modelRun) compareRows(t *rapid.T) {
	var got, want []string
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		want = append(want, fmt.Sprintf("%q %v", key, m.rows[key]))
	}
	must(t, m.r.Scan(Range{}, func(key string, row Row) bool {
		got = append(got, fmt.Sprintf("%q %v", key, row))
		return true
	}))
	equal(t, "rows", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestStoreMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &modelRun{r: newReplica(t)}
		m.model = model{rows: map[string]Row{}, results: map[string]Result{}, applied: map[ID]Position{}}
		t.Repeat(map[string]func(*rapid.T){
			"":      m.compareRows,
			"apply": m.applyBatch,
			"apply then move": func(t *rapid.T) {
				m.applyBatch(t)
				switch rapid.IntRange(0, 9).Draw(t, "move") {
				case 8:
					m.r.restart()
				case 9:
					next := newReplica(t)
					next.catchUpWith(m.r)
					next.now, m.r = m.r.now, next
				}
			},
		})
	})
}
