package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/fsm"
)

// A forward is each command behind its length in four bytes. The reply is the last write, then each result.
// The channel's wire version covers both.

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
	reply, err := n.channel.Call(term.ctx, term.leader, channel.Request{Method: methodCommit, Body: body})
	if err != nil {
		return receipt{}, err
	}
	if len(reply) != 8+len(commands)*fsm.ResultSize {
		return receipt{}, errMalformedForward
	}
	out := receipt{LastWrite: fsm.Position(binary.BigEndian.Uint64(reply)), Results: make([]fsm.Result, len(commands))}
	for i := range out.Results {
		if err := out.Results[i].UnmarshalBinary(reply[8+i*fsm.ResultSize:][:fsm.ResultSize]); err != nil {
			return receipt{}, err
		}
	}
	return out, nil
}

func (n *Node) serveCommit(ctx context.Context, body []byte) ([]byte, error) {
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
	reply := slices.Grow(binary.BigEndian.AppendUint64(nil, uint64(out.LastWrite)), len(commands)*fsm.ResultSize)
	for _, result := range out.Results {
		reply, _ = result.AppendBinary(reply) // never fails
	}
	return reply, nil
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
