package trigger

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/zone"
)

const (
	// Grace is how late a time may fire before it counts as missed.
	Grace = time.Minute
	// MaxMissed is where counting missed times stops.
	MaxMissed = 1000

	day         = 24 * time.Hour
	maxInterval = 3650 * day
	maxJitter   = day
)

// Schedule is the times of a trigger with every or at. It is immutable.
//
// The caller stores one due time for a trigger, from First and then from
// Advance, and wakes at FireAt of it. Jitter never enters the stored time, so it
// cannot add up.
type Schedule struct {
	// One of these three is set.
	cron     *cron
	interval time.Duration
	at       time.Time

	zone       *time.Location
	jitter     time.Duration
	skipMissed bool
}

// NewSchedule reads the schedule of a trigger that has every or at.
func NewSchedule(t protocol.Trigger) (*Schedule, error) {
	var problems protocol.Problems
	if (t.Every == "") == (t.At == "") {
		problems.Addf("trigger", "needs exactly one of every and at")
	}
	s := compileSchedule(t, fields{"", &problems})
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

func compileSchedule(t protocol.Trigger, f fields) *Schedule {
	loc, err := zone.Load(t.Timezone)
	if err != nil {
		f.addf("timezone", "%v", err)
	}
	s := &Schedule{zone: cmp.Or(loc, time.UTC), jitter: t.Jitter.Duration(), skipMissed: t.Missed == MissedSkip}
	if t.Jitter < 0 || s.jitter < 0 || s.jitter > maxJitter {
		f.addf("jitter", "must be from 0 to %.0f seconds", maxJitter.Seconds())
	}
	if t.Every != "" {
		if err := s.parseEvery(strings.TrimSpace(t.Every)); err != nil {
			f.addf("every", "%v", err)
		}
	}
	if t.At != "" {
		if s.at, err = parseAt(t.At, s.zone); err != nil {
			f.addf("at", "%v", err)
		}
	}
	return s
}

var intervalSyntax = regexp.MustCompile(`^(\d+)([smhd])$`)

func (s *Schedule) parseEvery(every string) (err error) {
	parts := intervalSyntax.FindStringSubmatch(every)
	if parts == nil {
		s.cron, err = parseCron(every)
		return err
	}
	unit := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}[parts[2]]
	n, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || n < 1 || n > int64(maxInterval/unit) {
		return fmt.Errorf("an interval must be from 1s to %dd", maxInterval/day)
	}
	s.interval = time.Duration(n) * unit
	s.jitter = min(s.jitter, s.interval)
	return nil
}

// atSyntax parts a date, a time and an offset, as RFC 3339, YAML and SQL write them.
var atSyntax = regexp.MustCompile(`^([\d-]+)(?:T|\s+)(\d+:\d+)(:[\d.,]+)?\s*(\S*)$`)

// parseAt reads a time with an offset, or one on the clocks of loc.
func parseAt(text string, loc *time.Location) (time.Time, error) {
	if parts := atSyntax.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); parts != nil {
		text = parts[1] + "T" + parts[2] + cmp.Or(parts[3], ":00") + offsetOf(parts[4])
	}
	const clock = "2006-01-02T15:04:05"
	at, err := time.Parse(clock, text)
	if err == nil {
		at = zone.Reach(at, loc)
	}
	for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
		if err != nil {
			at, err = time.Parse(clock+offset, text)
		}
	}
	at = at.UTC()
	if err != nil || at.Year() < 1970 || at.Year() > 9998 {
		return time.Time{}, errors.New("must be a time from 1970 to 9998, such as 2030-01-02T09:00:00Z; " +
			"with no offset it is read in timezone")
	}
	return at, nil
}

func offsetOf(text string) string {
	if text == "UTC" {
		return "Z"
	}
	return text
}

// SameTimes reports whether replacing one trigger by another keeps its stored
// due time or, for an at that has fired, its lack of one.
func SameTimes(a, b protocol.Trigger) bool {
	if a.At == "" || b.At == "" {
		return a.Every == b.Every && a.At == b.At && cmp.Or(a.Timezone, "UTC") == cmp.Or(b.Timezone, "UTC")
	}
	first, errA := NewSchedule(a)
	second, errB := NewSchedule(b)
	return errA == nil && errB == nil && first.at.Equal(second.at)
}

// First returns the first due time of a trigger set at now. An at in the past
// is due all the same, and Advance treats it as missed.
func (s *Schedule) First(now time.Time) time.Time {
	if !s.at.IsZero() {
		return s.at
	}
	return s.after(now.UTC(), now)
}

// after returns the first due time later than t, or the zero time. An interval
// counts from due, which is not later than t.
func (s *Schedule) after(due, t time.Time) time.Time {
	switch {
	case s.interval > 0:
		return due.Add(t.Sub(due).Truncate(s.interval)).Add(s.interval)
	case s.cron == nil:
		return time.Time{}
	case s.cron.wild:
		return s.nextReading(t)
	}
	// Readings of a repeated hour have been reached already, so they are passed over.
	for wall := s.cron.next(zone.Wall(t, s.zone)); !wall.IsZero(); wall = s.cron.next(wall) {
		if next := zone.Reach(wall, s.zone); next.After(t) {
			return next
		}
	}
	return time.Time{}
}

// nextReading returns the first instant after t at which the zone's clocks show one of cron's readings.
func (s *Schedule) nextReading(t time.Time) time.Time {
	for from := t; ; {
		offset := zone.Wall(from, s.zone).Sub(from)
		wall := s.cron.next(t.UTC().Add(offset))
		if wall.IsZero() {
			return wall
		}
		_, change := from.In(s.zone).ZoneBounds()
		if !change.IsZero() && !change.After(from) {
			change = from.Add(day) // on a leap year's last day, ZoneBounds may give one in the past
		}
		if next := wall.Add(-offset); change.IsZero() || next.Before(change) {
			return next
		}
		from, t = change, change.Add(-time.Nanosecond)
	}
}

// FireAt returns due plus its jitter, which every node computes alike from the
// seed, such as the agent's ID and the trigger's name. It comes before the next due time.
func (s *Schedule) FireAt(due time.Time, seed string) time.Time {
	if s.jitter == 0 {
		return due
	}
	room := s.jitter
	if next := s.after(due, due); !next.IsZero() {
		room = min(room, next.Sub(due))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", due.Unix(), seed))
	delay := time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(room))
	return due.Add(delay.Truncate(time.Millisecond))
}

// Step is what to commit for a due time, all together.
type Step struct {
	Ask    bool      // send the prompt, once
	Missed int       // how many due times were missed, up to MaxMissed
	Next   time.Time // the due time to store; zero if there are no more
}

// Advance consumes the stored due time. Too early, it changes nothing. Within
// Grace it asks and moves on by one, so Next may be due at once. Later, it
// passes all the missed times in one step, which asks once unless missed is skip.
func (s *Schedule) Advance(due, now time.Time, seed string) Step {
	if due.IsZero() || now.Before(s.FireAt(due, seed)) {
		return Step{Next: due}
	}
	cutoff := now.Add(-Grace)
	if !s.FireAt(due, seed).Before(cutoff) {
		return Step{Ask: true, Next: s.after(due, due)}
	}
	step := Step{Ask: !s.skipMissed, Next: due}
	surelyMissed := cutoff.Add(-s.jitter - time.Nanosecond)
	for !step.Next.IsZero() && s.FireAt(step.Next, seed).Before(cutoff) {
		from := step.Next
		step.Missed = min(step.Missed+1, MaxMissed)
		if step.Missed == MaxMissed && from.Before(surelyMissed) {
			from = surelyMissed
		}
		step.Next = s.after(step.Next, from)
	}
	return step
}
