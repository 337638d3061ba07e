package conversation

import (
	"testing"
	"time"
)

func TestAMoveWaitsForWhatIsInFlightUntilItsGraceEnds(t *testing.T) {
	began := time.Unix(1000, 0)
	move := &liveMove{modelUntil: began.Add(modelGrace), callsUntil: began.Add(CallGrace)}
	for name, tc := range map[string]struct {
		after   time.Duration
		work    inFlight
		halting bool
		want    movePhase
	}{
		"nothing in flight":              {want: readyToLeave},
		"a model call":                   {work: inFlight{model: true}, want: awaitingModel},
		"a model call past its grace":    {after: modelGrace, work: inFlight{model: true}, want: readyToLeave},
		"a model call on a halting node": {work: inFlight{model: true}, halting: true, want: readyToLeave},
		"tool calls":                     {after: modelGrace, work: inFlight{calls: 2}, want: awaitingCalls},
		"a tool call on a halting node":  {work: inFlight{calls: 1}, halting: true, want: awaitingCalls},
		"a tool call past its grace":     {after: CallGrace, work: inFlight{calls: 1}, want: abortingCalls},
	} {
		if got := move.phase(began.Add(tc.after), tc.work, tc.halting); got != tc.want {
			t.Errorf("%s: the phase is %d, want %d", name, got, tc.want)
		}
	}
}
