package trigger

import (
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/protocol"
)

const minuteLayout = "2006-01-02T15:04"

func utc(text string) time.Time {
	at, err := time.Parse(minuteLayout, text)
	if err != nil {
		panic(err)
	}
	return at
}

func scheduleOf(t interface{ Fatal(...any) }, trigger protocol.Trigger) *Schedule {
	s, err := NewSchedule(trigger)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDueTimes(t *testing.T) {
	const newYork, berlin, lordHowe = "America/New_York", "Europe/Berlin", "Australia/Lord_Howe"
	// Each row's times, in UTC, are when the trigger is set and then when it is due.
	for _, c := range []struct{ every, zone, times string }{
		{"30 2 * * *", newYork, "2026-03-07T00:00 2026-03-07T07:30 2026-03-08T07:00 2026-03-09T06:30"},
		{"30 1 * * *", newYork, "2026-10-31T12:00 2026-11-01T05:30 2026-11-02T06:30"},
		{"30 1 * * *", newYork, "2026-11-01T06:10 2026-11-02T06:30"},
		{"30 2 * * *", newYork, "2026-10-31T12:00 2026-11-01T07:30 2026-11-02T07:30"},
		{"*/30 * * * *", newYork, "2026-03-08T06:00 2026-03-08T06:30 2026-03-08T07:00 2026-03-08T07:30"},
		{"*/30 * * * *", newYork, "2026-11-01T05:00 2026-11-01T05:30 2026-11-01T06:00 2026-11-01T06:30 2026-11-01T07:00"},
		{"*/15 1 * * *", newYork, "2026-11-01T05:40 2026-11-01T05:45 2026-11-01T06:00 2026-11-01T06:15"},
		{"15 * * * *", newYork, "2026-03-08T06:00 2026-03-08T06:15 2026-03-08T07:15"},
		{"0 */12 1 jul *", newYork, "2040-12-31T12:00 2041-07-01T04:00 2041-07-01T16:00"},
		{"0 9 */2 * mon", "", "2026-01-01T00:00 2026-01-05T09:00 2026-01-19T09:00 2026-02-09T09:00"},
		{"0 9 1-31/2 * mon", "", "2026-01-10T00:00 2026-01-11T09:00 2026-01-12T09:00"},
		{"0 0 29 feb */7", "", "2089-01-01T00:00 2128-02-29T00:00"},
		{"30 2 * * *", berlin, "2026-03-28T00:00 2026-03-28T01:30 2026-03-29T01:00 2026-03-30T00:30"},
		{"30 2 * * *", berlin, "2026-10-24T12:00 2026-10-25T00:30 2026-10-26T01:30"},
		{"15 2 * * *", lordHowe, "2026-10-02T00:00 2026-10-02T15:45 2026-10-03T15:30 2026-10-04T15:15"},
		{"45 1 * * *", lordHowe, "2026-04-04T00:00 2026-04-04T14:45 2026-04-05T15:15"},
		{"@DAILY", "America/Havana", "2026-03-07T12:00 2026-03-08T05:00 2026-03-09T04:00"},
		{"1d", newYork, "2026-03-07T12:34 2026-03-08T12:34 2026-03-09T12:34"},
		{"0 9 * * 7", "", "2026-01-01T00:00 2026-01-04T09:00 2026-01-11T09:00"},
		{"0 9 * * Sat-SUN", "", "2026-01-01T00:00 2026-01-03T09:00 2026-01-04T09:00 2026-01-10T09:00"},
		{"0 9 13 FEBRUARY monday", "", "2026-02-03T00:00 2026-02-09T09:00 2026-02-13T09:00 2026-02-16T09:00"},
		{"0 0 29 feb *", "", "2095-01-01T00:00 2096-02-29T00:00 2104-02-29T00:00"},
	} {
		s, times := scheduleOf(t, protocol.Trigger{Every: c.every, Timezone: c.zone}), strings.Fields(c.times)
		due := s.First(utc(times[0]))
		for _, want := range times[1:] {
			step := s.Advance(due, due.Add(7*time.Second), "")
			if !due.Equal(utc(want)) || !step.Ask || step.Missed != 0 {
				t.Errorf("%s in %s: got %v and %+v, want %s", c.every, c.zone, due, step, want)
			}
			due = step.Next
		}
	}
}

func TestCronAgreesWithAnotherImplementation(t *testing.T) {
	// It differs from Vixie cron where a day starts with */ and the other is restricted.
	lines := rapid.StringMatching(`(\*|[1-5][0-9]|\*/[2-9]|5-40/7|3/20) (\*|[0-9],2[0-3]|9-17|\*/5) ((\*|1?[1-9]|28-31|1-31/[2-9]) (\*|[1-9]|jan-mar|\*/3) (\*|[0-6]|mon-fri|0-6/2)|\*/[2-9] \* \*)`)
	rapid.Check(t, func(t *rapid.T) {
		line, now := lines.Draw(t, "line"), time.Unix(rapid.Int64Range(1e9, 3e9).Draw(t, "now"), 0).UTC()
		other, err := robfig.ParseStandard(line)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := scheduleOf(t, protocol.Trigger{Every: line}).First(now), other.Next(now); !got.Equal(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestBadSchedulesSayWhy(t *testing.T) {
	for every, want := range map[string]string{
		"* * * * * *": "five cron fields", "@reboot": "five cron fields", "1h30m": "five cron fields", "TZ=UTC": "five cron fields",
		"0s": "from 1s", "99999999999999999999d": "from 1s", "60 * * * *": "the minute", "1,,2 * * * *": "the minute",
		"* 22-2 * * *": "backwards", "*/0 * * * *": "step", "*/90 * * * *": "90m", "* * 0 * *": "day of the month",
		"* * * foo *": "such as jan", "* * * * 8": "day of the week", "* * * * 1-x": "day of the week", "0 0 30 2 *": "none of its months",
	} {
		if _, err := NewSchedule(protocol.Trigger{Every: every}); err == nil || !strings.HasPrefix(err.Error(), "every: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", every, err, want)
		}
	}
}

func TestAdvance(t *testing.T) {
	due := utc("2026-03-08T07:00")
	const decade = 3650 * day
	for _, c := range []struct {
		trigger protocol.Trigger
		late    time.Duration
		want    Step
	}{
		{protocol.Trigger{Every: "1s"}, -1, Step{Next: due}},
		{protocol.Trigger{Every: "1s"}, Grace, Step{Ask: true, Next: due.Add(time.Second)}},
		{protocol.Trigger{Every: "1s"}, Grace + 1, Step{Ask: true, Missed: 1, Next: due.Add(time.Second)}},
		{protocol.Trigger{Every: "1h"}, 150 * time.Minute, Step{Ask: true, Missed: 3, Next: due.Add(3 * time.Hour)}},
		{protocol.Trigger{Every: "@hourly", Missed: "skip"}, 2 * time.Hour, Step{Missed: 2, Next: due.Add(2 * time.Hour)}},
		{protocol.Trigger{Every: "1s"}, decade, Step{Ask: true, Missed: MaxMissed, Next: due.Add(decade - Grace)}},
		{protocol.Trigger{Every: "* * * * *"}, decade, Step{Ask: true, Missed: MaxMissed, Next: due.Add(decade - Grace)}},
		{protocol.Trigger{At: "2026-03-08T08:00:00+01:00"}, 0, Step{Ask: true}},
		{protocol.Trigger{At: "2026-03-08T02:30", Timezone: "America/New_York"}, day, Step{Ask: true, Missed: 1}},
		{protocol.Trigger{At: "2026-03-08T07:00:00Z", Missed: "skip"}, day, Step{Missed: 1}},
	} {
		s := scheduleOf(t, c.trigger)
		if got := s.Advance(due, due.Add(c.late), ""); got != c.want {
			t.Errorf("%+v, %v late: got %+v, want %+v", c.trigger, c.late, got, c.want)
		}
		if first := s.First(due.Add(c.late)); c.trigger.At != "" && !first.Equal(due) {
			t.Errorf("%+v is first due at %v", c.trigger, first)
		}
	}
}

func TestJitterSpreadsWithoutDrift(t *testing.T) {
	s := scheduleOf(t, protocol.Trigger{Every: "*/10 * * * *", Jitter: 3600})
	start := utc("2026-01-01T00:00")
	due, delays := start, map[time.Duration]bool{}
	for range 100 {
		at := s.FireAt(due, "a")
		step := s.Advance(due, at, "a")
		if at.Before(due) || !at.Before(step.Next) || !step.Ask || step.Missed > 0 || s.Advance(due, at.Add(-1), "a").Ask {
			t.Fatalf("due at %v, it fires at %v with %+v", due, at, step)
		}
		delays[at.Sub(due)], delays[s.FireAt(due, "b").Sub(due)] = true, true
		due = step.Next
	}
	if len(delays) < 190 || due.Sub(start) != 1000*time.Minute {
		t.Errorf("%d distinct delays, ending at %v", len(delays), due)
	}
}

func TestCatchingUpPassesExactlyTheMissedTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := scheduleOf(t, protocol.Trigger{
			Every:    rapid.SampledFrom([]string{"45s", "7m", "* * * * *", "0,1 * * * *"}).Draw(t, "every"),
			Jitter:   rapid.SampledFrom([]protocol.Seconds{0, 30, 7200}).Draw(t, "jitter"),
			Timezone: "Europe/Berlin",
		})
		due := s.First(utc("2026-10-24T12:00"))
		now := due.Add(3*time.Hour + time.Duration(rapid.IntRange(0, 100_000).Draw(t, "late"))*time.Second)
		want := Step{Ask: true, Next: due}
		for now.Sub(s.FireAt(want.Next, "a")) > Grace {
			want.Missed, want.Next = min(want.Missed+1, MaxMissed), s.after(want.Next, want.Next)
		}
		if got := s.Advance(due, now, "a"); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestSpellingsOfAt(t *testing.T) {
	for _, at := range []string{
		"2030-01-01 09:00:00Z", "2030-01-01t09:00z", " 2030-01-01  9:00:00.000 UTC\n", "2030-01-01 10:00:00 +01:00",
		"2030-01-01 04:00:00 -0500", "2030-01-01 09:00:00+00", "2030-01-01 18:00", "2030-01-01 18:00:00",
	} {
		if got := scheduleOf(t, protocol.Trigger{At: at, Timezone: "Asia/Tokyo"}).at; !got.Equal(utc("2030-01-01T09:00")) {
			t.Errorf("%q: got %v", at, got)
		}
	}
	for _, at := range []string{"2030-01-01", "2030-01-01 09:00 PM", "2030-01-01 09:00 CST", "2030-02-30 09:00Z"} {
		if _, err := NewSchedule(protocol.Trigger{At: at}); err == nil {
			t.Errorf("%q was taken", at)
		}
	}
}

func TestSameTimes(t *testing.T) {
	daily, once := protocol.Trigger{Every: "@daily"}, protocol.Trigger{At: "2030-01-02T09:00:00Z"}
	for _, c := range []struct {
		a, b protocol.Trigger
		want bool
	}{
		{daily, protocol.Trigger{Every: "@daily", Timezone: "UTC", Prompt: "other", Jitter: 5}, true},
		{daily, protocol.Trigger{Every: "@daily", Timezone: "Asia/Tokyo"}, false},
		{daily, once, false},
		{once, protocol.Trigger{At: "2030-01-02T18:00", Timezone: "Asia/Tokyo"}, true},
		{once, protocol.Trigger{At: "2030-01-02T09:00:01Z"}, false},
	} {
		if SameTimes(c.a, c.b) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	for _, every := range []string{"*/5 1-3,7 ? JAN-mar 5-7", "@weekly", "90s", "0 0 29 2 *"} {
		f.Add(every, uint32(1_775_313_000))
	}
	f.Fuzz(func(t *testing.T, every string, seconds uint32) {
		s, err := NewSchedule(protocol.Trigger{Every: every, Timezone: "Australia/Lord_Howe", Jitter: 10})
		if err != nil {
			return
		}
		now := time.Unix(int64(seconds), 0)
		due := s.First(now)
		if step := s.Advance(due, s.FireAt(due, ""), ""); !due.After(now) || !step.Ask || !step.Next.After(due) {
			t.Fatalf("set at %v, it is due at %v, then %+v", now, due, step)
		}
	})
}
