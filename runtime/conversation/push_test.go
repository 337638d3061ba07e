package conversation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
)

// audience is some readers of one answer, on a clock that the test moves.
type audience struct {
	live
	rounds pusher
	first  *reader
	got    []string // by the first reader, each with its time
	full   bool
}

func newAudience(readers int) *audience {
	a, began := &audience{live: live{message: "m"}}, time.Now()
	for i := range readers {
		r := &reader{had: TailRequest{Live: eventlog.Live{Message: "m"}}, behind: make(chan struct{})}
		r.send = func(news Tail) bool {
			if i == 0 && !a.full {
				a.got = append(a.got, fmt.Sprint(news.Text, "@", time.Since(began)))
			}
			return !a.full
		}
		a.join(r, &a.rounds)
		if i == 0 {
			a.first = r
		}
	}
	return a
}

// say writes each letter as a token, with a pause after it.
func (a *audience) say(letters string, gap time.Duration, held bool) {
	for _, letter := range letters {
		a.write("m", model.Delta{Kind: model.Text, Text: string(letter), Held: held})
		time.Sleep(gap)
	}
}

func (a *audience) heard() string {
	time.Sleep(time.Second)
	synctest.Wait()
	return strings.Join(a.got, " ")
}

func TestWhenTokensArePushed(t *testing.T) {
	for _, c := range []struct {
		name    string
		readers int
		held    bool
		want    string
	}{
		{"a lone reader gets each at once", 1, false, "a@0s b@10ms c@20ms d@30ms e@40ms"},
		{"many get the first at once, and the rest in rounds", 100, false, "a@0s bcd@37ms e@72ms"},
		{"those that have waited do not wait again", 100, true, "a@0s b@12ms c@22ms d@32ms e@42ms"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newAudience(c.readers)
				a.say("abcde", 10*time.Millisecond, c.held)
				if got := a.heard(); got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		})
	}
}

func TestNothingIsPushedBeyondWhatAStepKeeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAudience(1)
		a.say("a", time.Second, false)
		a.freeze()
		a.say("bc", time.Second, false)
		a.thaw()
		if got := a.heard(); got != "a@0s bc@3s" {
			t.Errorf("got %s", got)
		}
	})
}

func TestAReaderThatFallsBehindIsDroppedAndLosesNothing(t *testing.T) {
	for name, next := range map[string]string{"it is full": "b", "a burst": strings.Repeat("b", MaxPushBytes+1)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newAudience(1)
				a.say("a", time.Second, false)
				a.full = len(next) == 1
				a.write("m", model.Delta{Kind: model.Text, Text: next})
				<-a.first.behind
				a.leave(a.first)
				missed, joined := a.join(a.first, &a.rounds)
				if joined || missed.Text != next || !slices.Equal(a.got, []string{"a@0s"}) || a.rounds.readers != 0 {
					t.Errorf("joined: %v, with %d bytes missed after %.50q", joined, missed.Size(), a.got)
				}
			})
		})
	}
}
