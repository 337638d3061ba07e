package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// MCP has tasks in two forms. In TasksRevision the client asks for one, of a tool that lists its support, and fetches
// the result with tasks/result. In the stateless revision they are an extension: the client declares it, the server
// decides, and tasks/get holds the result.
const (
	// TasksRevision is what Wardrik asks a server for in a handshake.
	TasksRevision  = mcp.ProtocolVersion20251125
	tasksExtension = "io.modelcontextprotocol/tasks"
	resultTypeTask = "task"

	maxTaskIDBytes = 1024
	// Polls are at least minPoll apart. A peer's own wish counts up to maxPoll.
	minPoll = 500 * time.Millisecond
	maxPoll = time.Hour
)

// Task is what another node needs to poll a task. Its JSON is the call's handle, and so a stored format.
type Task struct {
	ID string `json:"task"`
	// Session is the HTTP session that made it, if any: a server may show it to no other.
	Session string `json:"session,omitempty"`
}

// ErrTaskLost marks the failure of a poll for a task that the peer does not have.
var ErrTaskLost = errors.New("it no longer has the call's task")

// taskState is a task as a peer describes it, in either form.
type taskState struct {
	ID           string  `json:"taskId"`
	Status       string  `json:"status"`
	Message      string  `json:"statusMessage"`
	PollInterval float64 `json:"pollInterval"`
	PollMS       float64 `json:"pollIntervalMs"`

	Result json.RawMessage `json:"result"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
}

type taskRequest struct {
	TTL int64 `json:"ttl"`
}

type taskParams struct {
	ID   string   `json:"taskId"`
	Meta envelope `json:"_meta,omitzero"`
}

// capabilities are those that a stateless request declares.
type capabilities struct {
	Extensions map[string]struct{} `json:"extensions,omitempty"`
}

// withTasks is the envelope of a request that may make or name a task.
func (e envelope) withTasks() envelope {
	if e.Revision != "" {
		e.Capabilities = &capabilities{Extensions: map[string]struct{}{tasksExtension: {}}}
	}
	return e
}

func (e envelope) declaresTasks() bool {
	return e.Capabilities != nil && e.Capabilities.Extensions != nil
}

// allowTask lets the peer answer a call with a task. A tool that leaves the choice to its client
// gets one only for a long call, since polling costs a short one time.
func (s *Session) allowTask(params *callParams, call tool.Call, timeout time.Duration) {
	params.Meta.envelope = s.envelope.withTasks()
	s.mu.Lock()
	support := s.taskSupport[call.Name]
	s.mu.Unlock()
	if !s.stateless() && (support == "required" || support == "optional" && timeout > CallTimeout) {
		// The last poll can come as late as the deadline.
		params.Task = &taskRequest{TTL: (timeout + CallTimeout).Milliseconds()}
	}
}

// createdTask returns the task that a call was answered with, or nil.
func createdTask(raw json.RawMessage) *taskState {
	var answer struct {
		taskState
		Type string     `json:"resultType"`
		Task *taskState `json:"task"`
	}
	if json.Unmarshal(raw, &answer) != nil {
		return nil
	}
	if answer.Type == resultTypeTask {
		answer.Task = &answer.taskState
	}
	if answer.Task == nil || answer.Task.ID == "" || len(answer.Task.ID) > maxTaskIDBytes {
		return nil
	}
	return answer.Task
}

// await is the outcome of a call whose task goes on.
func (t Task) await(state *taskState) tool.Outcome {
	handle, _ := json.Marshal(t) // strings always encode
	wish := min(max(state.PollInterval, state.PollMS), float64(maxPoll.Milliseconds()))
	after := max(time.Duration(wish)*time.Millisecond, minPoll)
	return tool.Outcome{Fate: tool.Awaiting, Handle: string(handle), CheckAfter: &after}
}

// ID is the HTTP session's, or "".
func (s *Session) ID() string {
	if id := s.transport.GetSessionId(); len(id) <= maxTaskIDBytes {
		return id
	}
	return ""
}

// Join uses a session that another node opened, with no handshake. It is good only for tasks.
func Join(t transport.BidirectionalInterface, opts Options) *Session {
	s := newSession(t, opts)
	s.lastID.Store(1<<32 + rand.Int64N(1<<48)) // far from the IDs of the session's other users
	if connection, ok := t.(transport.HTTPConnection); ok {
		connection.SetProtocolVersion(TasksRevision)
	}
	return s
}

// Poll asks once how a task stands. The outcome is Awaiting until it has ended. Its result never repeats secrets.
func (s *Session) Poll(ctx context.Context, task Task, secrets []string) (tool.Outcome, error) {
	params := taskParams{ID: task.ID, Meta: s.envelope.withTasks()}
	raw, err := s.request(ctx, mcp.MethodTasksGet, params)
	refusal, refused := errors.AsType[*PeerError](err)
	switch {
	case refused && (refusal.Code == mcp.INVALID_PARAMS || refusal.Code == mcp.METHOD_NOT_FOUND):
		return tool.Outcome{}, ErrTaskLost
	case err != nil:
		return tool.Outcome{}, err
	}
	var state taskState
	if json.Unmarshal(raw, &state) != nil {
		return tool.Outcome{}, errUnreadable
	}
	failed := func(how string) (tool.Outcome, error) {
		text := fmt.Sprintf("the tool's task %s. %s %s", how, state.Message, state.Error.Message)
		return answered(s.opts.Redact(strings.Join(strings.Fields(text), " ")), true), nil
	}
	switch {
	case state.Status == "input_required":
		s.CancelTask(ctx, task)
		return failed("asked for input that only a person at its client could give")
	case state.Status == "cancelled":
		return failed("was cancelled")
	case state.Status != "completed" && state.Status != "failed":
		return task.await(&state), nil
	case !s.stateless():
		state.Result, err = s.request(ctx, mcp.MethodTasksResult, params)
	}
	if refusal, refused = errors.AsType[*PeerError](err); refused {
		state.Error.Message = refusal.Message
	} else if err != nil {
		return tool.Outcome{}, err
	}
	ended, err := parseResult(state.Result)
	if err != nil {
		return failed("gave no result")
	}
	hider := newHider(secrets)
	ended.Content, ended.Structured = hider.inJSON(ended.Content), hider.inJSON(ended.Structured)
	return ended.outcome(s.opts.Redact), nil
}

// CancelTask asks the peer to stop a task. It may have ended already, or go on regardless.
func (s *Session) CancelTask(ctx context.Context, task Task) {
	_, _ = s.request(ctx, mcp.MethodTasksCancel, taskParams{ID: task.ID, Meta: s.envelope.withTasks()})
}
