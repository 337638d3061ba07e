package routing

import (
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
)

func TestAnOwnerMayHoldOnlyAReplyOrALiveMove(t *testing.T) {
	for name, tc := range map[string]struct {
		request conversation.Request
		want    time.Duration
	}{
		"a message":   {conversation.Request{Op: conversation.Ask}, 0},
		"a reply":     {conversation.Request{Op: conversation.Ask, Wait: new(time.Minute)}, time.Minute},
		"a move":      {conversation.Request{Op: conversation.Move}, 0},
		"a live move": {conversation.Request{Move: protocol.Move{Live: true}}, conversation.CallGrace + searchTimeout},
	} {
		if got := holdTime(tc.request); got != tc.want {
			t.Errorf("%s may be held for %v, want %v", name, got, tc.want)
		}
	}
}

// Nodes of the first release use these names.
func TestTheCallsBetweenNodesKeepTheirNames(t *testing.T) {
	got := strings.Join([]string{operate.name, tail.name, census.name, residents.name, recent.name}, " ")
	if want := "operate/1 tail/1 census/1 residents/1 traffic/1"; got != want {
		t.Errorf("the calls are %q, want %q", got, want)
	}
}
