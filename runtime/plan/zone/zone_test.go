package zone

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestLoadRefusesWhatDiffersBetweenMachines(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "posixrules", "right/UTC", "Mars/Olympus", "Europe", "../UTC", "/etc/localtime"} {
		if _, err := Load(name); err == nil {
			t.Errorf("%q loaded", name)
		}
	}
}

func TestReachIsTheFirstInstantWithThatReading(t *testing.T) {
	// Changes of half an hour, at midnight and of a whole day, and a leap year's end beyond the database's table.
	days := [][2]string{
		{"America/New_York", "2026-03-08"}, {"America/New_York", "2026-11-01"}, {"America/New_York", "2048-12-31"},
		{"Australia/Lord_Howe", "2026-04-05"}, {"Australia/Lord_Howe", "2026-10-04"},
		{"America/Havana", "2026-03-08"}, {"America/Havana", "2026-11-01"}, {"Pacific/Apia", "2011-12-30"}, {"", "2026-01-01"},
	}
	rapid.Check(t, func(t *rapid.T) {
		day := rapid.SampledFrom(days).Draw(t, "day")
		loc, err := Load(day[0])
		if err != nil {
			t.Fatal(err)
		}
		midnight, _ := time.Parse(time.DateOnly, day[1])
		wall := midnight.Add(time.Duration(rapid.IntRange(-8, 150).Draw(t, "quarters")) * 15 * time.Minute)
		want := wall.Add(-20 * time.Hour)
		for Wall(want, loc).Before(wall) {
			want = want.Add(15 * time.Minute)
		}
		if got := Reach(wall, loc); !got.Equal(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
