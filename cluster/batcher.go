package cluster

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
)

const (
	// One entry is stored while another is applied and answered; more would only make each smaller.
	entriesInFlight  = 2
	forwardsInFlight = 2
	queuedProposals  = 4096
	// maxBatchBytes bounds an entry, unless it holds one command that is larger.
	maxBatchBytes = 512 << 10
)

var errLeaderChanged = errors.New("the leader changed")

// A receipt is the log's answer to some commands.
type receipt = fsm.EntryResult

// A proposal is commands that wait to be sent together. One with none is a barrier.
type proposal struct {
	commands  [][]byte
	size      int
	abandoned atomic.Bool
	done      chan struct{} // closed once receipt and err are set
	receipt   receipt
	err       error
}

// A batcher sends everything that gathered while its workers were busy as one batch. An idle one adds no delay.
type batcher struct {
	queue chan *proposal
	send  func(commands [][]byte) (receipt, error)
}

func newBatcher(send func([][]byte) (receipt, error)) *batcher {
	return &batcher{queue: make(chan *proposal, queuedProposals), send: send}
}

// submit sends commands once, and waits for their receipt until ctx or the leader's term ends.
func (b *batcher) submit(ctx context.Context, term *leaderTerm, commands [][]byte) (receipt, error) {
	p := &proposal{commands: commands, done: make(chan struct{})}
	for _, command := range commands {
		p.size += len(command)
	}
	for queue := b.queue; ; queue = nil {
		select {
		case queue <- p:
		case <-p.done:
			return p.receipt, p.err
		case <-term.ctx.Done():
			p.abandoned.Store(true)
			return receipt{}, errLeaderChanged
		case <-ctx.Done():
			p.abandoned.Store(true)
			return receipt{}, ctx.Err()
		}
	}
}

// work sends one batch at a time until ctx ends.
func (b *batcher) work(ctx context.Context) {
	var next *proposal
	for ctx.Err() == nil {
		if next == nil {
			select {
			case next = <-b.queue:
			case <-ctx.Done():
				return
			}
		}
		// Much of a batch's cost is the same at any size. This lets goroutines that are ready add their commands.
		runtime.Gosched()
		var batch []*proposal
		batch, next = b.gather(next)
		if len(batch) > 0 {
			b.flush(batch)
		}
	}
}

// gather takes p and whatever else is waiting, and returns apart the first proposal that does not fit.
func (b *batcher) gather(p *proposal) (batch []*proposal, overflow *proposal) {
	var commands, size int
	for len(batch) < queuedProposals {
		if !p.abandoned.Load() {
			commands, size = commands+len(p.commands), size+p.size
			if len(batch) > 0 && (commands > fsm.MaxCommandsPerEntry || size > maxBatchBytes) {
				return batch, p
			}
			batch = append(batch, p)
		}
		select {
		case p = <-b.queue:
		default:
			return batch, nil
		}
	}
	return batch, p
}

func (b *batcher) flush(batch []*proposal) {
	commands := make([][]byte, 0, len(batch))
	for _, p := range batch {
		commands = append(commands, p.commands...)
	}
	all, err := b.send(commands)
	if err == nil && len(all.Results) != len(commands) {
		err = errors.New("the log answered for the wrong number of commands")
	}
	for _, p := range batch {
		p.err = err
		if err == nil {
			p.receipt = all
			p.receipt.Results, all.Results = all.Results[:len(p.commands)], all.Results[len(p.commands):]
		}
		close(p.done)
	}
}
