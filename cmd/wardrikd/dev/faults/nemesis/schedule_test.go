//go:build linux

package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func plan(t *testing.T, seed uint64, list string) (lines []string) {
	chosen, err := Select(list)
	if err != nil {
		t.Fatal(err)
	}
	for episode := range Schedule(seed, chosen) {
		for i, f := range episode {
			if f.opens && i > 0 {
				t.Errorf("%s does not begin its episode", f.Name)
			}
			lines = append(lines, fmt.Sprint(f.Name, " ", f.After, f.Hold, f.Seed))
		}
		if len(lines) >= 40 {
			break
		}
	}
	return lines
}

func TestASeedFixesTheSchedule(t *testing.T) {
	if first := plan(t, 1, "all"); !slices.Equal(first, plan(t, 1, "all")) || slices.Equal(first, plan(t, 2, "all")) {
		t.Error("the schedule is not a function of the seed")
	}
}

func TestAScheduleHasEachChosenKindAndNoOther(t *testing.T) {
	lines := plan(t, 3, "all,-disk")
	for _, name := range Names() {
		if met := slices.ContainsFunc(lines,
			func(line string) bool { return strings.HasPrefix(line, name+" ") }); met != (name != "disk") {
			t.Errorf("%s is in the schedule: %t", name, met)
		}
	}
	for _, list := range []string{"", "kil", "kill,-kill"} {
		if _, err := Select(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}
