package fsm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

func TestRefusedCommandWritesNothing(t *testing.T) {
	r := newReplica(t)
	first := r.put("a", "1")
	c := r.command()
	c.Require("a", first)
	c.Require("absent", 0)
	c.Require("a", 0)
	c.Require("absent", first)
	c.Put("b", []byte("2"))
	equal(t, "result", r.run(c), Result{Refused, position(1, 2, 0), 2})
	equal(t, "rows", keys(t, r, Range{}), "a ")
}

func TestChecksSeeEarlierCommandsOfTheBatch(t *testing.T) {
	r := newReplica(t)
	claim := func(after Position) *Command {
		c := r.command()
		c.Require("owner", after)
		c.Put("owner", nil)
		return c
	}
	got := r.feed(r.entry(claim(0), claim(0), claim(position(1, 1, 0))), r.entry(claim(position(1, 1, 2))))
	equal(t, "first claim", got[0].Results[0].Outcome, Applied)
	equal(t, "rival claim", got[0].Results[1].Outcome, Refused)
	equal(t, "claim later in the entry", got[0].Results[2].Outcome, Applied)
	equal(t, "claim in the next entry", got[1].Results[0].Outcome, Applied)
}

func TestCommandAppliesOnce(t *testing.T) {
	r := newReplica(t)
	c := r.command()
	c.Require("spend", 0)
	c.Add("spend", 5)
	first := r.run(c)
	r.restart()
	equal(t, "same bytes", r.run(c), first)

	other := &Command{ID: c.ID}
	equal(t, "checks alone", r.run(other), Result{Outcome: AppliedEarlier, Position: first.Position})
	other.Add("spend", 7)
	equal(t, "other bytes", r.run(other), Result{Outcome: AppliedEarlier, Position: first.Position})
	equal(t, "spend", Counters([]byte(value(t, r, "spend")), 1)[0], 5)
}

func TestRefusedBytesStayRefused(t *testing.T) {
	r := newReplica(t)
	r.put("lock", "")
	id := r.command().ID
	attempt := func(by string) *Command {
		c := &Command{ID: id}
		c.Require("lock", 0)
		c.Put("winner", []byte(by))
		return c
	}
	first, second := r.run(attempt("first")), r.run(attempt("second"))
	unlock := r.command()
	unlock.Delete("lock")
	r.run(unlock)

	equal(t, "outcome", first.Outcome, Refused)
	equal(t, "first attempt again", r.run(attempt("first")), first)
	equal(t, "second attempt again", r.run(attempt("second")), second)
	equal(t, "fresh attempt", r.run(attempt("third")).Outcome, Applied)
	equal(t, "first attempt after that", r.run(attempt("first")).Outcome, AppliedEarlier)
	equal(t, "winner", value(t, r, "winner"), "third")
}

func TestChecksAloneAreJudgedEachTime(t *testing.T) {
	r := newReplica(t)
	c := &Command{}
	c.Require("a", 0)
	equal(t, "before the put", r.run(c).Outcome, Applied)
	r.put("a", "1")
	equal(t, "after the put", r.run(c).Outcome, Refused)
	equal(t, "kept results", r.keptResults(), 1)
}

func (r *replica) keptResults() (n int) {
	bounds := &pebble.IterOptions{LowerBound: []byte(resultPrefix), UpperBound: []byte(Prefix(resultPrefix).To)}
	must(r.t, iterate(r.db.DB, bounds, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			n++
		}
		return nil
	}))
	return n
}

func TestResultsExpireWithLogTime(t *testing.T) {
	r := newReplica(t)
	c := r.command()
	c.Add("n", 1)
	first := r.run(c)
	r.now = dawn.Add(ResultRetention)
	r.feed(r.entry())
	equal(t, "retry at the limit", r.run(c), first)

	r.now = r.now.Add(sweepInterval)
	r.feed(r.entry())
	equal(t, "kept results", r.keptResults(), 0)
	r.now = dawn
	equal(t, "late retry, under a leader whose clock is behind", r.run(c).Outcome, Expired)
	equal(t, "count", Counters([]byte(value(t, r, "n")), 1)[0], 1)
}

func TestNewIDOutlivesClockSkew(t *testing.T) {
	for name, lastStamp := range map[string]time.Duration{
		"the local clock is slow": time.Hour, "the cluster was off": -time.Hour,
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t)
			r.now = time.Now().Add(lastStamp)
			r.put("a", "1")
			r.restart()
			r.now = time.Now().Add(max(lastStamp, 0))
			c := &Command{ID: r.NewID()}
			c.Put("a", nil)
			equal(t, "outcome", r.run(c).Outcome, Applied)
			equal(t, "two IDs are equal", r.NewID() == c.ID, false)
		})
	}
}

func TestAppendAndAdd(t *testing.T) {
	r := newReplica(t)
	c := r.command()
	c.Append("log/", []byte("entry"))
	c.Add("n", 1, math.MaxInt64, math.MinInt64)
	c.Add("n", 2, 1, -1, 4)
	c.Add("n", -10)
	at := r.feed(r.entry(r.command(), c))[0].Results[1].Position
	equal(t, "appended row", value(t, r, "log/"+at.Key()), "entry")
	equal(t, "counters", fmt.Sprint(Counters([]byte(value(t, r, "n")), 5)),
		fmt.Sprint([]int64{-7, math.MaxInt64, math.MinInt64, 4, 0}))
}

func TestDeletePrefixOfAnySize(t *testing.T) {
	for _, prefix := range []string{"p/", "\xff"} {
		for _, rows := range []int{0, 1, maxPointDeletes, maxPointDeletes + 1, 3 * maxPointDeletes} {
			r := newReplica(t)
			stored, c := r.command(), r.command()
			for i := range rows {
				[]*Command{stored, c}[i%2].Put(fmt.Sprint(prefix, i), nil)
			}
			stored.Put("p", nil)
			stored.Put("p0", nil)
			r.run(stored)
			c.DeletePrefix(prefix)
			c.Put(prefix+"9", nil)
			r.run(c)
			equal(t, "rows under the prefix", keys(t, r, Prefix(prefix)), prefix+"9 ")
			equal(t, "rows in all", strings.Count(keys(t, r, Range{}), " "), 3)
		}
	}
}

func TestLastWriteIgnoresEntriesThatWriteNothing(t *testing.T) {
	r := newReplica(t)
	wrote := r.put("a", "1")
	refused := r.command()
	refused.Require("a", 0)
	refused.Put("a", nil)
	equal(t, "after a refusal", r.feed(r.entry(refused, r.command()))[0].LastWrite, wrote)
	r.restart()
	equal(t, "after a restart", r.feed(r.entry())[0].LastWrite, wrote)
	follower := newReplica(t)
	follower.catchUpWith(r)
	equal(t, "after a restore", follower.feed(follower.entry())[0].LastWrite, wrote)
}

func TestConfigurationEntriesAdvanceThePosition(t *testing.T) {
	r := newReplica(t)
	r.feed(&raft.Log{Index: 7, Type: raft.LogConfiguration, Data: []byte("Raft's own")})
	equal(t, "applied", r.Applied(), position(1, 7, lastSlot))
}

func TestUndecodableEntryStopsTheStore(t *testing.T) {
	const secret = "s3cret"
	entryOf := func(command []byte) []byte { return EncodeEntry(dawn, [][]byte{command}) }
	for name, tc := range map[string]struct {
		spoil func(command []byte) (entry []byte)
		want  string
	}{
		"entry version": {func(c []byte) []byte {
			return append([]byte{9}, entryOf(c)[1:]...)
		}, "the entry has version 9"},
		"compression": {func(c []byte) []byte { return append(entryOf(c), 0) }, "malformed entry"},
		"command version": {func(c []byte) []byte {
			return entryOf(append([]byte{9}, c[1:]...))
		}, "the command has version 9"},
		"framing": {func(c []byte) []byte { return entryOf(append(c, 0)) }, "malformed command"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t)
			r.put("a", "1")
			before := r.hash()
			c := r.command()
			c.Put(secret, []byte(secret))
			bad := r.entry(c)
			bad.Data = tc.spoil(c.Encode())

			err, _ := r.Apply(bad).(error)
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), secret) {
				t.Fatalf("error = %v, want %q and none of the command", err, tc.want)
			}
			equal[any](t, "answer to the next entry", r.Apply(r.entry(c)), err)
			equal(t, "calls of OnFatal", len(r.fatal), 1)
			equal(t, "state", r.hash(), before)
			equal(t, "wait", r.WaitApplied(context.Background(), position(1, bad.Index, 0)), err)
			if _, refusal := r.Snapshot(); !errors.Is(refusal, err) {
				t.Fatalf("Snapshot = %v: Raft would cut entries that were never applied", refusal)
			}
		})
	}
}
