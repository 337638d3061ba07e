package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// A call may report its progress progressBurst times, and once more for each progressInterval that it runs.
const (
	progressBurst    = 32
	progressInterval = 50 * time.Millisecond
)

// A peer may have a call sent again maxRounds times, after a pause that grows by roundPause each time.
const (
	maxRounds  = 32
	roundPause = 100 * time.Millisecond
)

type callParams struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Meta      callMeta        `json:"_meta"`
	State     *string         `json:"requestState,omitempty"`
	Task      *taskRequest    `json:"task,omitempty"`
}

type callMeta struct {
	envelope
	Agent          agentMeta `json:"agent"`
	Conversation   string    `json:"conversation,omitempty"`
	Run            string    `json:"run"`
	Principal      string    `json:"principal,omitempty"`
	IdempotencyKey string    `json:"idempotencyKey"`
	ProgressToken  string    `json:"progressToken"`
}

type agentMeta struct {
	Key  string `json:"key"`
	Org  string `json:"org,omitempty"`
	User string `json:"user,omitempty"`
	Name string `json:"name"`
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(e)) }

// Call sends call once, and returns the tool's answer or why there is none.
// progress may be nil. It must not block, and is not called once Call has returned.
func (s *Session) Call(ctx context.Context, call tool.Call, progress func(tool.Progress)) (tool.Outcome, error) {
	timeout := cmp.Or(call.Timeout, s.opts.CallTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	if progress != nil {
		defer s.watch(call.ID, progress)()
	}
	params := paramsOf(call)
	params.Meta.envelope = s.envelope
	if s.opts.Tasks && call.MayWait {
		s.allowTask(&params, call, timeout)
	}
	if call.Leaving != nil {
		call.Leaving()
	}
	result, err := s.finish(ctx, params)
	if refusal, ok := errors.AsType[*PeerError](err); ok {
		return answered(errorText([]string{refusal.Message}, []byte(refusal.Data)), true), nil
	} else if err != nil {
		return tool.Outcome{}, err
	}
	secrets := newHider(call.Secrets)
	result.Content, result.Structured = secrets.inJSON(result.Content), secrets.inJSON(result.Structured)
	switch {
	case result.task != nil:
		return Task{ID: result.task.ID, Session: s.ID()}.await(result.task), nil
	case call.MayWait && result.defers():
		return tool.Outcome{Fate: tool.Awaiting, CostMicroUSD: result.cost()}, nil
	case result.defers():
		return tool.Outcome{}, errors.New("it deferred its result, which needs every node to be upgraded")
	}
	return result.outcome(s.opts.Redact), nil
}

// finish sends a call, and continues it for as long as the peer hands back a state to continue from.
func (s *Session) finish(ctx context.Context, params callParams) (*result, error) {
	for round := range maxRounds {
		raw, err := s.request(ctx, mcp.MethodToolsCall, params)
		if round > 0 && errors.Is(err, ErrNotSent) {
			// An earlier round did arrive, so nothing may take the call for one that never left.
			return nil, errors.New("it could not be continued: " + Failed(err).Text)
		} else if err != nil {
			return nil, err
		}
		if params.Task != nil || params.Meta.declaresTasks() {
			if task := createdTask(raw); task != nil {
				return &result{task: task}, nil
			}
		}
		result, err := parseResult(raw)
		if err != nil || !result.continues() {
			return result, err
		}
		params.State = result.State
		select {
		case <-time.After(time.Duration(round) * roundPause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, fmt.Errorf("it had not finished after %d rounds", maxRounds)
}

// Failed returns the outcome of a call that got no answer because of err.
func Failed(err error) tool.Outcome {
	outcome := tool.Outcome{Fate: tool.MayHaveRun, IsError: true}
	if errors.Is(err, ErrNotSent) {
		outcome.Fate = tool.NotSent
	}
	outcome.Text, _ = tool.Cut(strings.ReplaceAll(err.Error(), ErrNotSent.Error()+": ", ""))
	return outcome
}

// Changed returns the outcome of a call that relied on a promise which its tool no longer makes.
func Changed(call tool.Call) tool.Outcome {
	why := call.Name + " is no longer marked read-only or idempotent as it was"
	return tool.Outcome{Fate: tool.Changed, IsError: true, Text: why}
}

func paramsOf(call tool.Call) callParams {
	_, name, _ := strings.Cut(call.Name, "/")
	if len(call.Arguments) == 0 {
		call.Arguments = json.RawMessage("{}")
	}
	agent := call.Target.Agent
	return callParams{Name: name, Arguments: call.Arguments, Meta: callMeta{
		Agent:          agentMeta{Key: string(agent), Org: agent.Org(), User: agent.User(), Name: agent.Name()},
		Conversation:   call.Target.Conversation,
		Run:            call.Run,
		Principal:      call.Principal,
		IdempotencyKey: call.ID,
		ProgressToken:  call.ID,
	}}
}

// watcher passes on the progress of one call.
type watcher struct {
	mu       sync.Mutex
	report   func(tool.Progress) // nil once the call is over
	started  time.Time
	reported int
}

func (s *Session) watch(token string, report func(tool.Progress)) (stop func()) {
	w := &watcher{report: report, started: time.Now()}
	s.mu.Lock()
	s.watchers[token] = w
	s.mu.Unlock()
	return func() {
		s.mu.Lock()
		if s.watchers[token] == w { // else the call's next sending has taken the token
			delete(s.watchers, token)
		}
		s.mu.Unlock()
		w.mu.Lock()
		w.report = nil
		w.mu.Unlock()
	}
}

func (s *Session) progressed(params map[string]any) {
	token, _ := params["progressToken"].(string)
	done, ok := params["progress"].(float64)
	s.mu.Lock()
	w := s.watchers[token]
	s.mu.Unlock()
	if w == nil || !ok {
		return
	}
	progress := tool.Progress{Done: done}
	if total, ok := params["total"].(float64); ok {
		progress.Total = &total
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.report != nil && w.reported < progressBurst+int(time.Since(w.started)/progressInterval) {
		w.reported++
		w.report(progress)
	}
}
