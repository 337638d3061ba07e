package consensus

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func appendOf(term, first, last, committed uint64) *raft.AppendEntriesRequest {
	req := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: first - 1, LeaderCommitIndex: committed}
	for index := first; index <= last; index++ {
		req.Entries = append(req.Entries, &raft.Log{Index: index, Term: term})
	}
	return req
}

func TestACommitIsAnnouncedOnceAndOnlyAgainstItsOwnEntry(t *testing.T) {
	var l learner
	l.amend(appendOf(3, 10, 12, 9), noon)
	for _, commit := range []Commit{{Index: 9, Term: 3}, {Index: 11, Term: 2}, {Index: 11, Term: 4}} {
		if req := l.learn(commit, noon); req != nil {
			t.Errorf("%+v was announced as %+v", commit, req)
		}
	}
	req := l.learn(Commit{Index: 11, Term: 3}, noon)
	if req == nil || req.Term != 3 || req.PrevLogEntry != 11 || req.PrevLogTerm != 3 || req.LeaderCommitIndex != 11 {
		t.Fatalf("got %+v", req)
	}
	if req := l.learn(Commit{Index: 11, Term: 3}, noon); req != nil {
		t.Errorf("announced again: %+v", req)
	}
}

func TestACommitWaitsForItsEntry(t *testing.T) {
	var l learner
	l.amend(appendOf(3, 10, 10, 9), noon)
	if req := l.learn(Commit{Index: 13, Term: 3}, noon); req != nil {
		t.Fatalf("announced early: %+v", req)
	}
	for _, c := range []struct {
		req  *raft.AppendEntriesRequest
		want uint64
	}{
		{appendOf(2, 11, 14, 9), 9}, // another leader's entries
		{appendOf(3, 11, 12, 9), 12},
		{appendOf(3, 13, 14, 9), 13},
		{appendOf(3, 15, 15, 14), 14},
	} {
		if l.amend(c.req, noon); c.req.LeaderCommitIndex != c.want {
			t.Errorf("after entry %d the commit index is %d, want %d", l.sent, c.req.LeaderCommitIndex, c.want)
		}
	}
}

func TestOldNewsIsNotTakenForWordFromTheLeader(t *testing.T) {
	var l learner
	l.amend(appendOf(3, 10, 10, 9), noon)
	if req := l.learn(Commit{Index: 10, Term: 3}, noon.Add(Timeout/2)); req != nil {
		t.Errorf("announced late: %+v", req)
	}
}
