package cluster

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// A forward is each command behind its length in four bytes. The reply is the last write, then each result.
// The channel's wire version covers both. From level 2 another method's reply ends with the entry's index and term.

var errMalformedForward = errors.New("malformed batch of commands")

// forward sends commands to the leader in one call.
func (n *Node) forward(commands [][]byte) (receipt, error) {
	term := n.term.Load()
	if term.leader == "" || term.leader == n.self.ID {
		return receipt{}, errLeaderChanged
	}
	size := 0
	for _, command := range commands {
		size += 4 + len(command)
	}
	body := make([]byte, 0, size)
	for _, command := range commands {
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(command))), command...)
	}
	method, resultsEnd, placeSize := methodCommit, 8+len(commands)*fsm.ResultSize, 0
	if n.Level() >= capability.Level2 {
		method, placeSize = methodCommitPlaced, 16
	}
	reply, err := n.channel.Call(term.ctx, term.leader, channel.Request{Method: method, Body: body})
	if err != nil {
		return receipt{}, err
	}
	if len(reply) != resultsEnd+placeSize {
		return receipt{}, errMalformedForward
	}
	if place := reply[resultsEnd:]; len(place) > 0 {
		n.noteCommit(&consensus.Commit{Index: binary.BigEndian.Uint64(place), Term: binary.BigEndian.Uint64(place[8:])})
	}
	out := receipt{LastWrite: fsm.Position(binary.BigEndian.Uint64(reply)), Results: make([]fsm.Result, len(commands))}
	for i := range out.Results {
		if err := out.Results[i].UnmarshalBinary(reply[8+i*fsm.ResultSize:][:fsm.ResultSize]); err != nil {
			return receipt{}, err
		}
	}
	return out, nil
}

// noteCommit keeps the latest commit that a leader has replied with.
func (n *Node) noteCommit(commit *consensus.Commit) {
	for known := n.forwarded.Load(); known == nil || known.Index < commit.Index; known = n.forwarded.Load() {
		n.forwarded.CompareAndSwap(known, commit)
	}
}

// serveCommit returns the handler of forwards. Its replies have the entry's index and term if placed is set.
func (n *Node) serveCommit(placed bool) Handler {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		term := n.term.Load()
		if term.leader != n.self.ID {
			return nil, errNotLeader
		}
		commands, err := splitCommands(body)
		if err != nil {
			return nil, err
		}
		out, err := n.sequencer.submit(ctx, term, commands)
		if err != nil {
			return nil, err
		}
		reply := binary.BigEndian.AppendUint64(make([]byte, 0, 3*8+len(commands)*fsm.ResultSize), uint64(out.LastWrite))
		for _, result := range out.Results {
			reply, _ = result.AppendBinary(reply) // never fails
		}
		if placed {
			reply = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(reply, out.Index), out.Term)
		}
		return reply, nil
	}
}

// splitCommands validates each command again, because one that cannot be decoded would stop every replica.
func splitCommands(body []byte) (commands [][]byte, err error) {
	for len(body) > 0 {
		if len(body) < 4 || len(commands) == fsm.MaxCommandsPerEntry {
			return nil, errMalformedForward
		}
		end := 4 + int64(binary.BigEndian.Uint32(body))
		if end > int64(len(body)) {
			return nil, errMalformedForward
		}
		if err := fsm.Validate(body[4:end]); err != nil {
			return nil, err
		}
		commands, body = append(commands, body[4:end]), body[end:]
	}
	return commands, nil
}
