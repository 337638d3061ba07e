package conversation

import (
	"context"
	"sync"
	"time"
)

const (
	// MaxPushBytes is the most text in one push. More than that waits until its reader asks.
	MaxPushBytes = 8 << 10
	// The pause between a host's rounds of pushes grows with its readers, so a few get each token at once, and many
	// share their writes. The longest leaves a token time to travel within 50 ms.
	pauseForReader = 4 * time.Millisecond
	maxPushPause   = 35 * time.Millisecond
	// gatherPause is for tokens that have had their wait. It lets those that were read together go out together.
	gatherPause = 2 * time.Millisecond
)

// Push gives send the news of a conversation that is awake here, as it comes. send must not wait. Push returns once
// the news is too large or send has no room for it, and the reader then asks again from where it is. If that is so
// from the start, Push returns the news.
func (h *Host) Push(ctx context.Context, asked TailRequest, send func(Tail) bool) (Tail, error) {
	c := h.lookup(asked.Conversation)
	if c == nil {
		return Tail{}, errNotHere
	}
	r := &reader{had: asked, send: send, behind: make(chan struct{})}
	if news, joined := c.live.join(r, &h.pusher); !joined {
		return news, nil
	}
	defer c.live.leave(r)
	select {
	case <-r.behind:
		return Tail{}, nil
	case <-c.done:
		return Tail{}, errNotHere
	case <-ctx.Done():
		return Tail{}, ctx.Err()
	}
}

// reader is all that an owner keeps for a Push: how far it has come. The lock of its live guards it.
type reader struct {
	had  TailRequest
	send func(Tail) bool
	// behind is closed when it is dropped for want of room.
	behind chan struct{}
}

// take reports whether the reader now has the news.
func (r *reader) take(news Tail) bool {
	if !news.Empty() && !r.send(news) {
		return false
	}
	r.had.Live.Text += len(news.Text)
	r.had.Live.Reasoning += len(news.Reasoning)
	for _, report := range news.Reports {
		r.had.Calls[report.Tool.Call.ID] = report.Version
	}
	return true
}

// join adds a reader, unless it cannot be sent what it has missed.
func (l *live) join(r *reader, rounds *pusher) (missed Tail, joined bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if missed = l.news(r.had); missed.Size() > MaxPushBytes || !r.take(missed) {
		return missed, false
	}
	if l.readers == nil {
		l.readers, l.pusher = map[*reader]struct{}{}, rounds
	}
	l.readers[r] = struct{}{}
	rounds.count(1)
	return Tail{}, true
}

func (l *live) leave(r *reader) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.readers, r)
	l.pusher.count(-1)
}

// push sends each reader its news. The caller holds the lock.
func (l *live) push() {
	for r := range l.readers {
		if text, reasoning := l.unread(r.had.Live); len(text)+len(reasoning) > MaxPushBytes || !r.take(l.news(r.had)) {
			delete(l.readers, r)
			close(r.behind)
		}
	}
}

// pushSoon has the news go out in the host's next round. The caller holds the lock.
func (l *live) pushSoon() {
	if len(l.readers) > 0 && !l.queued {
		l.queued = true
		l.pusher.add(l)
	}
}

// A pusher sends the news of all of a host's conversations in rounds. So the tokens that an answer gains between two
// rounds are one delta, and all the deltas for one node are one write.
type pusher struct {
	mu      sync.Mutex
	readers int
	// timer is set for nextRound whenever some are queued.
	queued               []*live
	timer                *time.Timer
	lastRound, nextRound time.Time
}

func (p *pusher) count(readers int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readers += readers
}

func (p *pusher) add(l *live) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued = append(p.queued, l); len(p.queued) == 1 {
		// The first of a burst waits a moment for the rest, unless its reader is the only one.
		pause := min(time.Duration(p.readers)*pauseForReader, maxPushPause)
		p.setTimer(max(pause-time.Since(p.lastRound), min(pause-pauseForReader, gatherPause)))
	}
}

// hasten brings the next round forward.
func (p *pusher) hasten() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queued) > 0 && time.Until(p.nextRound) > gatherPause {
		p.setTimer(gatherPause)
	}
}

func (p *pusher) setTimer(wait time.Duration) {
	if p.nextRound = time.Now().Add(wait); p.timer == nil {
		p.timer = time.AfterFunc(wait, p.round)
	} else {
		p.timer.Reset(wait)
	}
}

func (p *pusher) round() {
	p.mu.Lock()
	queued := p.queued
	p.queued, p.lastRound = make([]*live, 0, len(queued)), time.Now()
	p.mu.Unlock()
	for _, l := range queued {
		l.mu.Lock()
		l.queued = false
		l.push()
		l.mu.Unlock()
	}
}
