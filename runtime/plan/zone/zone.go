// Package zone loads time zones and turns what their clocks read into instants,
// the same way for budgets and schedules.
//
// It is internal to Wardrik and may change in any release.
package zone

import (
	"fmt"
	"time"
	_ "time/tzdata" // a node needs no database of its own
	"unicode"
)

// Load returns the zone with an IANA name, or UTC for "". It refuses what
// differs between machines: Local, and lowercase files such as localtime.
func Load(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if name != "Local" && unicode.IsUpper(rune(name[0])) {
		if loc, err := time.LoadLocation(name); err == nil {
			return loc, nil
		}
	}
	return nil, fmt.Errorf(
		"%.64q is not a time zone that every node knows; use a name such as Europe/Berlin or UTC", name)
}

// Wall returns what the clocks of loc read at t, as a time in UTC, where every
// day has 24 hours.
func Wall(t time.Time, loc *time.Location) time.Time {
	_, offset := t.In(loc).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Reach returns the first instant, in UTC, at which the clocks of loc read wall
// or later. For a skipped time that is the end of the gap, and for a repeated
// one its first passing. time.Date promises neither.
func Reach(wall time.Time, loc *time.Location) time.Time {
	const beyondAnyOffset = 24 * time.Hour
	for from := wall.Add(-beyondAnyOffset); ; {
		short := wall.Sub(Wall(from, loc))
		if short <= 0 {
			return from.UTC()
		}
		from = from.Add(min(short, untilChange(from.In(loc), short)))
	}
}

// untilChange returns how long t's offset is sure to last, or otherwise if no
// end is known. On a leap year's last day, ZoneBounds may give one in the past.
func untilChange(t time.Time, otherwise time.Duration) time.Duration {
	if _, end := t.ZoneBounds(); end.After(t) {
		return end.Sub(t)
	}
	return otherwise
}
