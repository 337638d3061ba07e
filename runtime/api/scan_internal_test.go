package api

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// countedRows is a replica that counts the rows that scans visit.
type countedRows struct {
	values  map[string][]byte
	sorted  []string
	visited int
}

func (c *countedRows) Get(key string) (fsm.Row, error) {
	if value, found := c.values[key]; found {
		return fsm.Row{Value: value, Revision: 1}, nil
	}
	return fsm.Row{}, nil
}

func (c *countedRows) Scan(keys fsm.Range, visit func(string, fsm.Row) bool) error {
	from, _ := slices.BinarySearch(c.sorted, keys.From)
	to, _ := slices.BinarySearch(c.sorted, keys.To)
	inRange := slices.All(c.sorted[from:max(from, to)])
	if keys.Reverse {
		inRange = slices.Backward(c.sorted[from:max(from, to)])
	}
	for _, key := range inRange {
		c.visited++
		if !visit(key, fsm.Row{Value: c.values[key], Revision: 1}) {
			break
		}
	}
	return nil
}

func (c *countedRows) define(id protocol.AgentID) rows.Agent {
	agent := rows.Agent{ID: id, Generation: fmt.Sprintf("%0*d", rows.GenerationSize, 1)}
	c.values[rows.AgentKey(id)] = []byte(agent.Generation)
	return agent
}

func (c *countedRows) view(position fsm.Position) view {
	c.sorted, c.visited = slices.Sorted(maps.Keys(c.values)), 0
	return view{Reader: rows.NewReader(c), position: position}
}

func TestAQuietOrgsEventsCostNoScanOfEveryones(t *testing.T) {
	const steps = 400_000
	replica := &countedRows{values: map[string][]byte{}}
	busy, quiet := replica.define("busy/a"), replica.define("quiet/a")
	mine := map[fsm.Position]string{130_000: "side", 130_001: "", 270_000: "side2"}
	batch := eventlog.Batch{Records: []eventlog.Record{{Type: protocol.EventRunCompleted, Data: []byte("{}")}}}
	// More agents, and more conversations of one, than a step of a skip takes.
	for i := range skipSeeks + 1 {
		replica.define(protocol.AgentID(fmt.Sprint("calm/", i)))
		replica.values[quiet.Conversation(fmt.Sprint("c", i)).Swept()] = nil
	}
	others := rows.IndexEntry(busy.Conversation(""), time.Now())
	for at := fsm.Position(1); at <= steps; at++ {
		entry := others
		if name, found := mine[at]; found {
			c := quiet.Conversation(name)
			entry = rows.IndexEntry(c, time.Now())
			replica.values[c.Events()+at.Key()] = batch.Encode()
		}
		replica.values[rows.AllEvents+at.Key()] = entry
	}
	sel := selector{grant: access.Grant{Resources: []string{"quiet/*", "calm/*"}}}
	for back, want := range map[bool][]string{false: {"side", "", "side2"}, true: {"side2", "", "side"}} {
		v, scan := replica.view(steps), &eventScan{Log: eventlog.All("c", sel.includes), few: &sel}
		var got []string
		for page := (eventlog.Page{More: true}); page.More; {
			page = scan.read(v, page.Next, 1, back, eventFilter{}.wants)
			for _, event := range page.Events {
				got = append(got, event.Conversation)
			}
		}
		if !slices.Equal(got, want) || replica.visited > steps/4 || v.Err() != nil {
			t.Errorf("back %v: got %q from %d rows (error: %v)", back, got, replica.visited, v.Err())
		}
	}

	v := replica.view(steps)
	hourAgo := time.Now().Add(-time.Hour)
	if !eventlog.OthersActive(v.Reader, "quiet", hourAgo) || eventlog.OthersActive(v.Reader, "busy", hourAgo) ||
		eventlog.OthersActive(v.Reader, "quiet", time.Now().Add(time.Hour)) || replica.visited > 1100 {
		t.Errorf("other orgs' activity was misjudged, or took %d rows", replica.visited)
	}
}

func TestALatePageOfInterruptsStartsAtItsBookmark(t *testing.T) {
	replica := &countedRows{values: map[string][]byte{}}
	agent := replica.define("acme/a")
	for i := range 1000 {
		replica.values[agent.Conversation(fmt.Sprintf("c%03d", i)).Interrupted()] = nil
	}
	replica.values[replica.define("acme/b").Conversation("").Interrupted()] = nil
	v := replica.view(1)
	after := bookmark{Target: agent.Conversation("c998").Target()}
	v.Scan(v.interruptsFrom(selector{}, after), func(string, fsm.Row) bool { return true })
	if replica.visited != 3 {
		t.Errorf("it visited %d rows", replica.visited)
	}
}
