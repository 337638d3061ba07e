package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// load is a sender for each of several agents. Each sends to the nodes in turn,
// and sends a message again under its ID until a node acknowledges it.
type load struct {
	c        *cluster
	agents   []protocol.Target
	accepted [][]string // message IDs, by agent
	total    atomic.Int64
	stopping atomic.Bool
	senders  sync.WaitGroup
}

func (c *cluster) startLoad(nodes ...*node) *load {
	c.t.Helper()
	l := &load{c: c, accepted: make([][]string, 2*len(nodes))}
	for i := range l.accepted {
		l.agents = append(l.agents,
			c.define(protocol.AgentID(fmt.Sprint("load/", i)), protocol.Definition{Model: echo}, nodes[i%len(nodes)]))
	}
	for i := range l.agents {
		l.senders.Go(func() { l.keepSending(i, nodes) })
	}
	c.t.Cleanup(l.stop)
	return l
}

func (l *load) keepSending(agent int, nodes []*node) {
	// The pause keeps the logs short enough to compare, whatever the machine's speed.
	for try := agent; !l.stopping.Load(); try++ {
		id := fmt.Sprint("m", len(l.accepted[agent]))
		body := fmt.Sprintf(`{"id": %q, "content": "message %s"}`, id, id)
		switch resp := l.c.send(nodes[try%len(nodes)], http.MethodPost, pathOf(l.agents[agent])+"/messages",
			body); resp.status {
		case http.StatusAccepted:
			l.accepted[agent] = append(l.accepted[agent], id)
			l.total.Add(1)
		case 0, http.StatusServiceUnavailable, http.StatusTooManyRequests:
		default:
			l.c.t.Errorf("ask answered %d: %s", resp.status, resp.body)
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitMore waits until n more messages have been acknowledged.
func (l *load) awaitMore(n int64) {
	l.c.t.Helper()
	goal := l.total.Load() + n
	eventually(l.c.t, "messages to be acknowledged", func() bool { return l.total.Load() >= goal })
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.senders.Wait()
}

// verify stops the load, and checks on these nodes that every acknowledged message took effect once.
func (l *load) verify(nodes ...*node) {
	l.c.t.Helper()
	l.stop()
	for i, agent := range l.agents {
		l.c.checkAnsweredOnce(l.c.settledLog(agent, nodes...), l.accepted[i]...)
	}
}
