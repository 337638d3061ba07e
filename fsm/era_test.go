package fsm

import "testing"

func testReplacement() Replacement {
	return Replacement{Staged: "staged/", Keep: "kept/", Vacant: "vacant/"}
}

func (r *replica) replace(after Position) *Command {
	c := r.command()
	c.BeginEra(after, testReplacement())
	return c
}

func TestAReplacementIsSeenWholeAndOutlastsARestart(t *testing.T) {
	r := newReplica(t)
	packed := position(4, 7000, 3)
	r.put("old", "1", "kept/a", "2", "staged/1",
		string(AppendPacked(nil, "new", Row{Revision: packed, Value: []byte("3")})))
	before, watch := r.View(), r.WatchPrefix("new")
	defer before.Close()
	defer watch.Close()

	swap, stale, next := r.replace(packed), r.command(), r.command()
	swap.Put("own", nil)
	stale.Require("old", r.Applied()&^lastSlot)
	stale.Put("stale", nil)
	next.Require("new", packed)
	next.Put("next", nil)
	logs := r.feed(r.entry(swap, stale, next), r.entry(swap))
	equal(t, "the swap", logs[0].Results[0], Result{Outcome: Applied, Position: position(5, 2, 0)})
	equal(t, "a check on the old state", logs[0].Results[1].Outcome, Refused)
	equal(t, "a check on the new state", logs[0].Results[2], Result{Outcome: Applied, Position: position(5, 2, 2)})
	equal(t, "the swap, sent again", logs[1].Results[0], logs[0].Results[0])
	equal(t, "the watch fired", fired(watch), true)
	equal(t, "an earlier view", keys(t, before, Range{}), "kept/a old staged/1 ")
	before.Close()

	r.restart()
	equal(t, "the rows", keys(t, r, Range{}), "kept/a new next own ")
	equal(t, "the next position", r.put("later", ""), position(5, 4, 0))
	equal(t, "databases", r.databases(), 1)
}

func TestARefusedReplacementChangesNothing(t *testing.T) {
	pack := func(key string, revision Position) string {
		return string(AppendPacked(nil, key, Row{Revision: revision}))
	}
	for name, bad := range map[string]struct {
		key, value string
		after      Position
	}{
		"not vacant":             {"vacant/a", "", 0},
		"a broken pack":          {"staged/1", pack("new", 1)[:5], 0},
		"a row that is kept":     {"staged/1", pack("kept/a", 1), 0},
		"a row from a later era": {"staged/1", pack("new", position(2, 1, 0)), 0},
		"no era left":            {"staged/1", pack("new", 1), position(lastEra, 1, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t)
			r.put(bad.key, bad.value)
			equal(t, "the result", r.run(r.replace(bad.after)), Result{Outcome: Refused, Position: position(1, 2, 0)})
			equal(t, "the rows", keys(t, r, Range{}), bad.key+" ")
			equal(t, "the era", r.Applied().Era(), firstEra)
		})
	}
}
