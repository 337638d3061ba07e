package consensus

import (
	"time"

	"github.com/hashicorp/raft"
)

// Raft tells a follower of a commit only with the next entry, or on a timer. But a follower that forwarded a command
// has the news sooner, in the leader's reply. So it tells its own Raft, by a request that the leader could have sent.

// newsLife is how long after its entry a commit may be announced. Raft takes that for word from the leader, which
// would put off the election that replaces a silent one. A live one has told of the commit by then.
const newsLife = 50 * time.Millisecond

// A Commit is an entry that the leader of its term has committed.
type Commit struct{ Index, Term uint64 }

// Learn has a follower apply the log up to a commit as soon as it holds that entry. It does not wait.
func (g *Group) Learn(commit Commit) {
	for news := g.transport.news; ; {
		select {
		case news <- commit:
			return
		case waiting := <-news:
			commit = later(commit, waiting)
		}
	}
}

func later(a, b Commit) Commit {
	if a.Index < b.Index {
		return b
	}
	return a
}

// Consumer is the peers' requests, among which relay has put the news of commits.
func (t *transport) Consumer() <-chan raft.RPC { return t.requestsIn }

// relay passes requests to Raft until the transport closes.
func (t *transport) relay() {
	var l learner
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
			if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
				l.amend(req, time.Now())
			}
		case commit := <-t.news:
			req := l.learn(commit, time.Now())
			if req == nil {
				continue
			}
			rpc = raft.RPC{Command: req, RespChan: make(chan raft.RPCResponse, 1)}
		case <-t.group.transportClosed:
			return
		}
		select {
		case t.requestsIn <- rpc:
		case <-t.group.transportClosed:
			return
		}
	}
}

// A learner follows what one term's leader has sent. Raft judges what it makes as it does any request, so a log that
// differs from that leader's commits nothing.
type learner struct {
	known Commit
	// header is of the latest request with entries, and sent and told are its last entry and its commit index.
	header     raft.AppendEntriesRequest
	sent, told uint64
	heard      time.Time
}

// amend adds a known commit to the request that brings its entry.
func (l *learner) amend(req *raft.AppendEntriesRequest, now time.Time) {
	if len(req.Entries) == 0 {
		return
	}
	l.sent = req.Entries[len(req.Entries)-1].Index
	if req.Term == l.known.Term {
		req.LeaderCommitIndex = max(req.LeaderCommitIndex, min(l.known.Index, l.sent))
	}
	l.header = raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term}
	l.told, l.heard = req.LeaderCommitIndex, now
}

// learn returns the request that announces a commit, or nil if Raft knows of it, or it is too early or too late.
func (l *learner) learn(commit Commit, now time.Time) *raft.AppendEntriesRequest {
	l.known = later(l.known, commit)
	if commit.Term != l.header.Term || commit.Index > l.sent || commit.Index <= l.told || now.Sub(l.heard) > newsLife {
		return nil
	}
	l.told = commit.Index
	req := l.header
	req.PrevLogEntry, req.PrevLogTerm, req.LeaderCommitIndex = commit.Index, commit.Term, commit.Index
	return &req
}
