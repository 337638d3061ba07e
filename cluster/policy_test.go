package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/gossip"
	"github.com/wardrikd/wardrik/fsm"
)

func TestNextSeatChange(t *testing.T) {
	// V votes and D is a voter that is down; r is ready, n is not; O is an obsolete voter, H one whose heir votes.
	kinds := map[rune]seat{
		'V': {votes: true}, 'D': {votes: true, down: true}, 'r': {ready: true}, 'n': {},
		'O': {votes: true, down: true, obsolete: true}, 'H': {
			votes: true, down: true, obsolete: true, heirVoting: true,
		},
		'o': {down: true, obsolete: true},
	}
	for layout, want := range map[string]string{
		"Vr": "promote 1", "Vn": "keep", "VVD": "keep", "VVDr": "promote 3", "VVDV": "demote 2", "VVVVVr": "keep",
		"VVVDD": "keep", "VVVVDr": "promote 5", "VVVVDV": "demote 4", "VVVVVV": "demote 1",
		"VVOn": "keep", "VVOr": "promote 3", "VVHV": "drop 2", "VVVo": "drop 3",
	} {
		var seats []seat
		for i, kind := range layout {
			s := kinds[kind]
			s.id, s.leads = fmt.Sprint(i), i == 0
			seats = append(seats, s)
		}
		change, id := nextSeatChange(seats)
		if got := strings.TrimSpace([]string{"keep", "promote", "demote", "drop"}[change] + " " + id); got != want {
			t.Errorf("%s: %s, want %s", layout, got, want)
		}
	}
}

func TestPlaceIsEvenAndMovesLittle(t *testing.T) {
	records := map[string]*record{}
	for i, id := range []string{"a", "b", "c"} {
		records[id] = &record{profile: profile{ID: id, Name: id}, nameRevision: 1, incarnation: fsm.Position(i + 1)}
	}
	all := newRoster(records, 1)
	records["c"].drained = true
	draining := newRoster(records, 2)
	shares := map[string]int{}
	for i := range 9000 {
		key := fmt.Sprint("agent-", i)
		before, _ := all.Place(key)
		after, _ := draining.Place(key)
		shares[before.ID]++
		if after.ID == "c" || before.ID != "c" && after.ID != before.ID {
			t.Fatalf("%s moved from %s to %s", key, before.ID, after.ID)
		}
	}
	for id := range records {
		if shares[id] < 2800 || shares[id] > 3200 {
			t.Errorf("shares = %v", shares)
		}
	}
	records["a"].incarnation, records["b"].incarnation = 0, 0
	if m, ok := newRoster(records, 3).Place("k"); !ok || m.ID != "c" {
		t.Errorf("with only a draining member, placed on %+v", m)
	}
	records["c"].incarnation = 0
	if m, ok := newRoster(records, 4).Place("k"); ok {
		t.Errorf("with no live member, placed on %+v", m)
	}
}

func TestComebackSlowsDownOnlyAFlappingNode(t *testing.T) {
	var c rejoinBackoff
	var waits []time.Duration
	now := time.Now()
	for _, lifetime := range []time.Duration{1, 1, 1, 1, 1, 1, 1, 60} {
		c.born = now
		now = now.Add(lifetime * time.Second)
		c.fenced(now)
		waits = append(waits, c.notBefore.Sub(now)/time.Millisecond)
	}
	if want := []time.Duration{0, 500, 1000, 2000, 4000, 8000, 8000, 0}; !slices.Equal(waits, want) {
		t.Fatalf("waits = %d ms", waits)
	}
}

func TestVerdicts(t *testing.T) {
	well := channel.Contact{Boot: "now", Reads: 1, Pulse: pulse{inTouch: true}.encode()}
	s := peerState{}.observe(well, 7, tick)
	s = s.observe(well, 7, fenceAfter-1)
	if s.fenceReason("now") != "" {
		t.Error("fenced early")
	}
	s = s.observe(well, 7, 1)
	if s.fenceReason("now") == "" {
		t.Error("silence went unnoticed")
	}
	s = s.observe(well, 8, tick)
	if s.fenceReason("now") != "" {
		t.Error("a new incarnation answers for the old one's silence")
	}
	s = s.observe(channel.Contact{Boot: "before", Gone: true}, 8, tick)
	if s.fenceReason("now") != "" || s.fenceReason("before") == "" {
		t.Error("a death must count against that process alone")
	}
	s = s.observe(channel.Contact{Reads: 9, Pulse: pulse{}.encode()}, 8, strandedAfter)
	if s.fenceReason("now") == "" {
		t.Error("a member that cannot follow the log stays alive")
	}
}

func TestOnlyTheSilenceThatCostALeaderItsLeadIsFencedEarly(t *testing.T) {
	well := channel.Contact{Reads: 1, Pulse: pulse{inTouch: true}.encode()}
	silent := peerState{}.observe(well, 7, tick).observe(well, 7, suspectAfter)
	w := peerWatch{states: map[string]peerState{"old": silent, "other": silent}}
	w.resetAllBut("old")
	const more = fenceDeposedAfter - suspectAfter
	fenced := func(s peerState) bool { return s.fenceReason("") != "" }
	if old := w.state("old"); fenced(old.observe(well, 7, more-1)) || !fenced(old.observe(well, 7, more)) {
		t.Error("the old leader is not fenced on time")
	}
	if fenced(w.state("other").observe(well, 7, more)) {
		t.Error("a follower was fenced early")
	}
	well.Reads++
	if fenced(w.state("old").observe(well, 7, tick).observe(well, 7, fenceAfter-1)) {
		t.Error("a later silence of the old leader was fenced early")
	}
}

func TestOnlyTheOddNodeOutYieldsToItsSeeds(t *testing.T) {
	right := seedAnswers{"a": gossip.Self, "b": gossip.Silent, "c": gossip.WrongKey}
	if reason, most := right.refusal(); reason == nil || most || right.majority() {
		t.Errorf("one wrong seed of two: %v, %v", reason, most)
	}
	wrong := seedAnswers{"a": gossip.WrongKey, "b": gossip.WrongKey, "c": gossip.Self}
	if _, most := wrong.refusal(); !most {
		t.Error("two wrong seeds of two are not most")
	}
}

func TestGatherBoundsAnEntry(t *testing.T) {
	b := newBatcher(nil)
	propose := func(commands, size int) *proposal {
		p := &proposal{commands: make([][]byte, commands), size: size}
		b.queue <- p
		return p
	}
	first := propose(fsm.MaxCommandsPerEntry, 1)
	propose(1, 1).abandoned.Store(true)
	barrier, small, huge := propose(0, 0), propose(1, 1), propose(1, 2*maxBatchBytes)
	next := <-b.queue
	for _, want := range [][]*proposal{{first, barrier}, {small}, {huge}} {
		var batch []*proposal
		batch, next = b.gather(next)
		if !slices.Equal(batch, want) {
			t.Fatalf("batch = %v, want %v", batch, want)
		}
	}
}

func TestADamagedNodeKeepsAVoteThatIsNeeded(t *testing.T) {
	sound, damaged, closing := pulse{inTouch: true}, pulse{inTouch: true, damaged: true}, pulse{damaged: true}
	seats := map[string]bool{"a": true, "b": true, "c": true}
	for _, test := range []struct {
		what   string
		pulses map[string]pulse
		want   bool
	}{
		{"both others are sound", map[string]pulse{"a": sound, "c": sound}, true},
		{"one is down", map[string]pulse{"a": sound}, false},
		{"it is another's turn", map[string]pulse{"a": damaged, "c": sound}, false},
		{"another waits its turn", map[string]pulse{"a": sound, "c": damaged}, true},
		{"another has just given up its vote", map[string]pulse{"a": sound, "c": closing}, false},
		{"another has just stopped for damage in its log", map[string]pulse{"a": {}, "c": sound}, false},
	} {
		if got := isSpare("b", seats, test.pulses); got != test.want {
			t.Errorf("%s: spare is %t", test.what, got)
		}
	}
}
