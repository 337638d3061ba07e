package cluster

import "testing"

func TestANodeTakesMoreOnlyWhileTheLoadsStayEven(t *testing.T) {
	live := func(id string) Member { return Member{ID: id, Incarnation: 1} }
	draining := func(id string) Member { return Member{ID: id, Incarnation: 1, Draining: true} }
	loads := map[string]uint64{"light": 700, "heavy": 5000}
	for name, tc := range map[string]struct {
		own     uint64
		members []Member
		want    bool
	}{
		"alone":                      {9000, []Member{live("self")}, true},
		"a little over the lightest": {800, []Member{live("self"), live("light"), live("heavy")}, true},
		"well over the lightest":     {801, []Member{live("self"), live("light"), live("heavy")}, false},
		"the lightest is draining":   {4000, []Member{live("self"), draining("light"), live("heavy")}, true},
		"the lightest is dead":       {4000, []Member{live("self"), {ID: "light"}, live("heavy")}, true},
		"another reports nothing":    {1, []Member{live("self"), live("old")}, false},
		"it is draining":             {0, []Member{draining("self"), live("heavy")}, false},
		"it is fenced":               {0, []Member{{ID: "self"}, live("heavy")}, false},
	} {
		if got := canTakeMore("self", tc.own, tc.members, func(id string) uint64 { return loads[id] }); got != tc.want {
			t.Errorf("%s: it can take more = %v", name, got)
		}
	}
}

func TestAPulseCarriesTheLoadAfterWhatTheFirstReleaseSends(t *testing.T) {
	sent := pulse{applied: 7, freeDisk: 9, inTouch: true, load: 300}
	if got := decodePulse(sent.encode()); got != sent {
		t.Errorf("decoded %+v", got)
	}
	if got := decodePulse(sent.encode()[:17]); got != (pulse{applied: 7, freeDisk: 9, inTouch: true}) {
		t.Errorf("decoded %+v from the first release", got)
	}
}
