//go:build linux

// Package work is the fault suite's clients, workers and model provider. They record all that they do.
//
// It is internal to Wardrik and may change in any release.
package work

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

const (
	// clientTimeout is short, so that clients give up on requests that later take effect.
	clientTimeout = 3 * time.Second
	retryPause    = 40 * time.Millisecond
	// shunTime is how long a client prefers others to a node that failed it.
	shunTime = time.Second
)

// request is one call of the API. The Go client would hide each try, which the history needs.
type request struct {
	history.Op
	method, path string
	header       http.Header
	body, answer any
}

func get(path string, answer any) request {
	return request{Op: history.Op{Kind: "get"}, method: http.MethodGet, path: path, answer: answer}
}

func write(op history.Op, method, path string, body any) request {
	op.Writes = true
	return request{Op: op, method: method, path: path, body: body}
}

// agentPath takes a history.Name, and a suffix that may have a query.
func agentPath(name, suffix string) string {
	agent, conversation := history.Split(name)
	path := "/v1/agents/" + agent + suffix
	if conversation == "" {
		return path
	}
	return withQuery(path, "conversation="+conversation)
}

func withQuery(path, query string) string {
	if strings.Contains(path, "?") {
		return path + "&" + query
	}
	return path + "?" + query
}

// exchange sends r to one node, once, and returns it with its outcome.
func (w *Work) exchange(ctx context.Context, node *lab.Machine, r request) history.Op {
	op := r.Op
	op.Node, op.Call = node.Name, w.recorder.Now()
	status, err := w.roundTrip(ctx, node.URL(), r)
	op.Return, op.Status = w.recorder.Now(), status
	failure, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		op.Outcome = history.OK
		return op
	case status/100 == 4, failure != nil && failure.Op == "dial":
		op.Outcome = history.Refused
	default:
		op.Outcome = history.Unknown
	}
	op.Error = err.Error()
	return op
}

func (w *Work) roundTrip(ctx context.Context, url string, r request) (status int, err error) {
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return 0, err
		}
	}
	sent, err := http.NewRequestWithContext(ctx, r.method, url+r.path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	sent.Header.Set("Authorization", "Bearer "+w.token)
	for name, values := range r.header {
		sent.Header[name] = values
	}
	response, err := w.http.Do(sent)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, plain := r.answer.(*string)
	switch body, err = io.ReadAll(response.Body); {
	case err != nil:
		return 0, err
	case response.StatusCode/100 != 2:
		return response.StatusCode, errors.New(string(bytes.TrimSpace(body)))
	case plain:
		*text = string(body)
	case r.answer != nil:
		err = json.Unmarshal(body, r.answer)
	}
	return response.StatusCode, err
}

// fetch reads from one node, outside the history.
func (w *Work) fetch(ctx context.Context, node *lab.Machine, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 3*clientTimeout)
	defer cancel()
	if op := w.exchange(ctx, node, get(path, answer)); op.Outcome != history.OK {
		return fmt.Errorf("GET %s on %s: %s", path, node.Name, op.Error)
	}
	return nil
}

// actor is one client. Its choices come from the seed.
type actor struct {
	*Work
	*rand.Rand
	name    string
	ctx     context.Context
	shunned map[*lab.Machine]time.Time
	count   int
}

// unique returns a name that no other request has.
func (a *actor) unique() string {
	a.count++
	return fmt.Sprintf("%s_%d", a.name, a.count)
}

func (a *actor) chance(percent int) bool { return a.IntN(100) < percent }

// pause waits for up to longest, and reports whether the work goes on.
func (a *actor) pause(longest time.Duration) bool {
	if a.Light && longest < time.Second {
		longest = min(15*longest, time.Second)
	}
	return lab.Sleep(a.ctx, time.Duration(a.Int64N(int64(longest))))
}

// node is any member. It is not drawn from the seed, since the number of tries depends on timing.
func (a *actor) node() *lab.Machine {
	members := a.lab.Members()
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	for _, m := range members {
		if time.Since(a.shunned[m]) > shunTime {
			return m
		}
	}
	return members[0]
}

// attempt sends r once, and leaves recording it to the caller.
func (a *actor) attempt(r request) history.Op {
	ctx, cancel := context.WithTimeout(a.ctx, clientTimeout)
	defer cancel()
	node := a.node()
	op := a.exchange(ctx, node, r)
	if !answered(op) {
		a.shunned[node] = time.Now()
		lab.Sleep(a.ctx, retryPause)
	}
	return op
}

// try sends r once.
func (a *actor) try(r request) history.Op { return a.record(a.attempt(r)) }

// sendUntilAnswered sends r until a node takes it or refuses it, and reports whether one took it.
func (a *actor) sendUntilAnswered(r request) bool {
	for a.ctx.Err() == nil {
		if op := a.try(r); answered(op) {
			return op.Outcome == history.OK
		}
	}
	return false
}

func answered(op history.Op) bool { return op.Outcome != history.Unknown && op.Status != 0 }
