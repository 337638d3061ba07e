package trigger

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cron is a set of readings of a clock. It knows nothing of time zones.
type cron struct {
	minutes, hours, days, months, weekdays bitset
	// eitherDay is cron's rule that a day need fit only one of its two fields, if neither starts with *.
	eitherDay bool
	// wild means that the minute or the hour starts with *. It names no time of day, so it
	// fires whenever the clock shows one of its readings, also twice or never.
	wild bool
}

type bitset uint64

func (b bitset) has(n int) bool { return b>>n&1 == 1 }

var cronAliases = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

type cronField struct {
	label     string
	low, high int
	names     []string // from low on
}

const sundayAgain = 7

var cronFields = [...]cronField{
	{"minute", 0, 59, nil},
	{"hour", 0, 23, nil},
	{"day of the month", 1, 31, nil},
	{"month", 1, 12, strings.Fields("january february march april may june " +
		"july august september october november december")},
	{"day of the week", 0, sundayAgain, strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
}

func parseCron(line string) (*cron, error) {
	line = strings.ToLower(line)
	if full, ok := cronAliases[line]; ok {
		line = full
	}
	words := strings.Fields(strings.ReplaceAll(line, "?", "*"))
	if len(words) != len(cronFields) {
		return nil, errors.New(`must be five cron fields ("0 9 * * mon-fri"), @hourly, @daily, @weekly, ` +
			`@monthly, @yearly, or an interval such as 90s, 15m, 6h or 1d`)
	}
	starred := func(field int) bool { return strings.HasPrefix(words[field], "*") }
	c := &cron{eitherDay: !starred(2) && !starred(4), wild: starred(0) || starred(1)}
	for i, set := range []*bitset{&c.minutes, &c.hours, &c.days, &c.months, &c.weekdays} {
		for item := range strings.SplitSeq(words[i], ",") {
			bits, err := cronFields[i].parse(item)
			if err != nil {
				return nil, fmt.Errorf("the %s %.40q %w", cronFields[i].label, item, err)
			}
			*set |= bits
		}
	}
	c.weekdays |= c.weekdays >> sundayAgain
	if c.next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("names a day that none of its months has")
	}
	return c, nil
}

// parse reads *, n or n-m, each with an optional /step.
func (f cronField) parse(item string) (bitset, error) {
	span, stepText, stepped := strings.Cut(item, "/")
	from, to, err := f.span(span, stepped)
	if err != nil {
		return 0, err
	}
	step := uint64(1)
	if stepped {
		// A longer step would not mean what it says: */90 is not every 90 minutes.
		most := uint64(f.high - f.low + 1)
		step, err = strconv.ParseUint(stepText, 10, 8)
		if err != nil || step < 1 || step > most {
			return 0, fmt.Errorf("needs a step from 1 to %d; for a longer one use an interval such as 90m", most)
		}
	}
	var bits bitset
	for n := from; n <= to; n += int(step) {
		bits |= 1 << n
	}
	return bits, nil
}

func (f cronField) span(text string, stepped bool) (from, to int, err error) {
	if text == "*" {
		return f.low, f.high, nil
	}
	first, last, ranged := strings.Cut(text, "-")
	from, err = f.value(first)
	switch {
	case err != nil || !ranged && !stepped:
		return from, from, err
	case !ranged:
		return from, f.high, nil
	}
	to, err = f.value(last)
	if f.high == sundayAgain && to == 0 && from > 0 {
		to = sundayAgain // as in sat-sun
	}
	if err == nil && from > to {
		err = errors.New("runs backwards; write two ranges with a comma between them")
	}
	return from, to, err
}

func (f cronField) value(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return text == name || text == name[:3] }); i >= 0 {
		return f.low + i, nil
	}
	n, err := strconv.ParseUint(text, 10, 8)
	if err == nil && int(n) >= f.low && int(n) <= f.high {
		return int(n), nil
	}
	if f.names != nil {
		return 0, fmt.Errorf("must be from %d to %d, or a name such as %.3s", f.low, f.high, f.names[0])
	}
	return 0, fmt.Errorf("must be from %d to %d", f.low, f.high)
}

// next returns the first reading after wall, or the zero time if there is none.
func (c *cron) next(wall time.Time) time.Time {
	const longestWaitYears = 40 // for 29 February to fall on a given day of the week
	for t := wall.Truncate(time.Minute).Add(time.Minute); t.Year() <= wall.Year()+longestWaitYears; {
		year, month, day := t.Date()
		switch {
		case !c.months.has(int(month)):
			t = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		case !c.hasDay(day, t.Weekday()):
			t = time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
		case !c.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !c.minutes.has(t.Minute()):
			t = t.Add(time.Minute)
		default:
			return t
		}
	}
	return time.Time{}
}

func (c *cron) hasDay(day int, weekday time.Weekday) bool {
	if c.eitherDay {
		return c.days.has(day) || c.weekdays.has(int(weekday))
	}
	return c.days.has(day) && c.weekdays.has(int(weekday))
}
