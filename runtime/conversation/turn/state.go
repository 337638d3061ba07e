package turn

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// State is what a conversation keeps between steps. Its JSON is a stored format,
// rewritten by every step, so nothing in it grows with the history, and its texts are short.
type State struct {
	// Admitted counts messages. Message n is answered by run n, from 0, so those
	// from Totals.Runs on are waiting.
	Admitted uint64          `json:"admitted,omitempty"`
	Totals   protocol.Totals `json:"totals,omitzero"`
	// History is the number of the next entry. Numbers are not reused after a clear.
	History uint64  `json:"history,omitempty"`
	Context Context `json:"context,omitzero"`
	// FirstShown is the first run that no clear has taken off the timeline.
	FirstShown uint64 `json:"first_shown,omitempty"`
	// FirstKept is the first entry that no clear has removed.
	FirstKept uint64 `json:"first_kept,omitempty"`
	// Outside means that the history holds outside content.
	Outside bool `json:"outside,omitempty"`
	// Sole is the account that sent every message of the history, if one did. Its personal memory is the one in use.
	Sole  string `json:"sole,omitempty"`
	Began Began  `json:"began,omitzero"`
	Run   *Run   `json:"run,omitempty"`
}

// Context is the part of the history that the model is sent.
type Context struct {
	// From is its first entry, which is never a tool's result.
	From uint64 `json:"from,omitempty"`
	// Tokens is the provider's last count, plus an estimate for what came since.
	Tokens int `json:"tokens,omitempty"`
	// Summary is the estimated tokens of the summary that stands for the entries before From, or 0 if there is none.
	Summary int `json:"summary,omitempty"`
	// RetryAbove is the size below which compaction is not tried again, after it did not help.
	RetryAbove int `json:"futile,omitempty"`
}

// Record is what stays of a run. Its JSON is a stored format.
type Record struct {
	protocol.Run
	MessageID string `json:"message_id"`
	// From and To bound its entries in the history. To is set when it ends.
	From uint64 `json:"from"`
	To   uint64 `json:"to,omitempty"`
	// Structured means that it completed with an answer that holds a checked output.
	Structured bool `json:"structured,omitempty"`
	// LeftOut has the attachments that its latest model call went without.
	LeftOut []protocol.LeftOut `json:"left_out,omitempty"`
	// Trace and ParentSpan place a subagent's spans in the trace of its tree's first run.
	Trace      string `json:"trace,omitempty"`
	ParentSpan string `json:"parent_span,omitempty"`
}

// Ended is a run that a step ended, with its last answer if it completed.
type Ended struct {
	Number uint64
	Record Record
	Text   string
	Output json.RawMessage

	caller *Caller
	tree   Tree
}

// Run is the turn in progress. At most one of ModelCall, Retry, Gate and Calls is set.
type Run struct {
	Record
	Sender string `json:"sender,omitempty"`
	// Vouched, Caller and Depth are its message's.
	Vouched bool    `json:"vouched,omitempty"`
	Caller  *Caller `json:"caller,omitempty"`
	Depth   int     `json:"depth,omitempty"`
	Tree    Tree    `json:"tree,omitzero"`
	// Wanted is when its message came, or was due, if that was before the run started.
	Wanted time.Time `json:"wanted,omitzero"`
	// Deadline is when its timeout passes. While Parked, Remaining holds the rest instead.
	Deadline  time.Time     `json:"deadline,omitzero"`
	Remaining time.Duration `json:"remaining,omitempty"`
	Parked    bool          `json:"parked,omitempty"`
	// Answers counts the model calls that succeeded, and Failures the retries of the model in use since.
	Answers  int    `json:"answers,omitempty"`
	Failures int    `json:"failures,omitempty"`
	Outage   Outage `json:"outage,omitzero"`
	// Corrections counts the answers that went back to the model for not fitting the output.
	Corrections int `json:"corrections,omitempty"`
	// Grants counts how often a person granted each budget for the turn again, by its key.
	Grants map[string]int64 `json:"grants,omitempty"`
	// Waived are the keys of the budgets that a person just granted again. The next
	// model call passes them, even if the last one overshot by more than the grant.
	Waived []string `json:"waived,omitempty"`
	// Overflow is the provider's refusal of the prompt as too long, until compaction has had its try.
	Overflow *protocol.Error `json:"overflow,omitempty"`
	// Compacted means that compaction has had its try for the coming model call.
	Compacted bool `json:"compacted,omitempty"`

	ModelCall *ModelCall `json:"thinking,omitempty"`
	Retry     *Retry     `json:"retry,omitempty"`
	Gate      *Gate      `json:"gate,omitempty"`
	// Calls are those of the last answer that have no result yet.
	Calls []Call `json:"calls,omitempty"`
	// CallsFrom is the entry that made Calls.
	CallsFrom uint64 `json:"calls_from,omitempty"`
}

// ModelCall is a call in flight, to the model that its run names.
type ModelCall struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
	// Cut, when set, makes it a call for a summary of the context before that
	// entry, by a model whose window is taken to be Window.
	Cut    uint64 `json:"cut,omitempty"`
	Window int    `json:"window,omitempty"`
}

// Retry is the wait before a model call or a tool call is made again.
type Retry struct {
	Since    time.Time `json:"since"`
	At       time.Time `json:"at"`
	Attempt  int       `json:"attempt"`
	Attempts int       `json:"attempts"`
}

// Question is an interrupt, apart from the call that it is about.
type Question struct {
	ID      string                   `json:"id"`
	Reason  protocol.InterruptReason `json:"reason"`
	Message string                   `json:"message"`
	Labels  []string                 `json:"labels,omitempty"`
	// Provider is where the run's sender must sign in, if that is the reason.
	Provider string `json:"provider,omitempty"`
	// Asked is when the run parked on it. Until then nobody can see or decide it.
	Asked   time.Time `json:"asked,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// Gate is a question that stands before the next model call.
type Gate struct {
	Question
	// Budget is the key of the budget that is spent, or empty when the retries are.
	Budget string `json:"budget,omitempty"`
	// Failure is how the run ends if the answer is no.
	Failure protocol.Error `json:"failure"`
}

// Call is a tool call without a result. It is in flight while Sent is set, and
// waits while Question, Retry or Wait is. Otherwise it is cleared to be sent.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments are stored in the history alone: see Run.Recall.
	Arguments json.RawMessage `json:"-"`
	Hints     tool.Hints      `json:"hints,omitzero"`

	Sent     time.Time `json:"sent,omitzero"`
	Question *Question `json:"question,omitempty"`
	Retry    *Retry    `json:"retry,omitempty"`
	Wait     *Wait     `json:"wait,omitempty"`
	// Child is set while it awaits a subagent.
	Child *Child `json:"child,omitempty"`

	// Amended are the arguments that an approver gave in place of the model's.
	Amended json.RawMessage `json:"amended,omitempty"`
	// Receiver is the principal of the worker that deferred it.
	Receiver string `json:"receiver,omitempty"`
	// Overdue means that the result of its last sending did not come in time.
	Overdue bool `json:"overdue,omitempty"`
	// Sends numbers each sending, so that a late outcome of an earlier one is known.
	Sends int `json:"sends,omitempty"`
	// Questions counts its interrupts: only the first has the call's own ID.
	Questions int `json:"questions,omitempty"`
	// Open means that its tool_call.started has no tool_call.completed yet.
	Open bool `json:"open,omitempty"`
	// Doubtful means that an earlier sending may have run.
	Doubtful bool   `json:"doubtful,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	Note     string `json:"note,omitempty"`
	// ApprovedAfterRestore is the Env.Rewound under which a person approved it, knowing that it may have run.
	ApprovedAfterRestore time.Time `json:"risked,omitzero"`
}

// Message is what a caller or a trigger sent. Its JSON is a stored format.
type Message struct {
	Number uint64    `json:"number"`
	ID     string    `json:"id"`
	Run    string    `json:"run"`
	Texts  []string  `json:"texts"`
	Sender string    `json:"sender,omitempty"`
	Source string    `json:"source,omitempty"`
	At     time.Time `json:"at"`
	// Due is the time of a clock trigger that it was sent for. At is later.
	Due time.Time `json:"due,omitzero"`
	// Outside means that it holds outside content.
	Outside bool `json:"outside,omitempty"`
	// Vouched, Caller and Depth, with Sender and Outside, are a Sender's: see From.
	Vouched bool    `json:"vouched,omitempty"`
	Caller  *Caller `json:"caller,omitempty"`
	Depth   int     `json:"depth,omitempty"`
	// Output, if set, takes the place of the definition's in the plan that its run pins.
	Output *protocol.Output `json:"output,omitempty"`
	// Attachments stand among Texts, each at its Index.
	Attachments []model.Attachment `json:"attachments,omitempty"`
}

// Entry is a message of the history. Its JSON is a stored format.
type Entry struct {
	model.Message
	At     time.Time `json:"at,omitzero"`
	Sender string    `json:"sender,omitempty"`
	// Tools maps the IDs of an answer's calls to the tools' real names.
	Tools map[string]string `json:"tools,omitempty"`
	// Result is how a tool's result came about.
	Result Result `json:"result,omitzero"`
}

// Result is what people are told of a tool's result, beyond the text that the model gets.
type Result struct {
	Error  protocol.ErrorType `json:"error,omitempty"`
	Denied bool               `json:"denied,omitempty"`
	// Amended are the arguments that the call had, if an approver changed them.
	Amended json.RawMessage `json:"amended,omitempty"`
	// Structured means that the first Length bytes of the text are JSON.
	Structured bool `json:"structured,omitempty"`
	// Length is how much of the text is the result, when an approver's note follows it.
	Length *int `json:"length,omitempty"`
}

// Plan is what a run pins as it starts, and keeps to its end.
type Plan struct {
	// Models has the definition's model, and then its fallbacks.
	Models []Model
	// Template is the version that the plan was made from, if any.
	Template *protocol.TemplateRef
	// Outside means that the instructions hold outside content.
	Outside bool
	// Broken says why no run can follow this plan.
	Broken *protocol.Error

	Timeout       time.Duration // 0 for none
	MaxIterations int
	Retries       int
	MaxWait       time.Duration
	OnExhausted   Exhaustion

	// Overhead is the estimated tokens of the instructions and the tools, which each call is sent.
	Overhead int
	// CompactAt and CompactKeep are shares of the model's window. Compaction is off if CompactAt is 0.
	CompactAt, CompactKeep float64

	Policy *policy.Stack
	Tools  *tool.Set
	Output *tool.Output // nil if any text will do

	ToolOptions tool.Options
	// Missing are the definition's patterns that match none of Tools, and Unavailable the required ones that do not.
	Missing, Unavailable []string
}

// Exhaustion is what a run does once no model has a retry left. By default it asks a person.
type Exhaustion string

// The other choices.
const (
	FailRun    Exhaustion = "fail"
	KeepTrying Exhaustion = "wait"
)

// Started counts runs. The current one, if any, has the number Started()-1.
func (s State) Started() uint64 { return uint64(s.Totals.Runs) }

// Pending is how many messages wait.
func (s State) Pending() int { return int(s.Admitted - s.Started()) }

// Ended reports whether the run of that number has ended.
func (s State) Ended(number uint64) bool {
	return number+1 < s.Started() || number+1 == s.Started() && s.Run == nil
}

// Parked reports whether a run waits for a person.
func (s State) Parked() bool { return s.Run != nil && s.Run.Parked }

// Busy reports whether there is work that goes on without a person, or a result that is yet to come.
func (s State) Busy() bool {
	if s.Run != nil {
		return !s.Run.Parked && !s.Run.Awaiting() || slices.ContainsFunc(s.Run.Calls, Call.checking)
	}
	return s.Pending() > 0
}

// Recall gives the calls their arguments, from the entry numbered CallsFrom.
func (r *Run) Recall(answer Entry) {
	for _, part := range answer.Parts {
		if call := r.call(part.CallID); call != nil {
			call.Arguments = part.Arguments
			if call.Amended != nil {
				call.Arguments = call.Amended
			}
		}
	}
}

func (r *Run) call(id string) *Call {
	if i := slices.IndexFunc(r.Calls, func(c Call) bool { return c.ID == id }); i >= 0 {
		return &r.Calls[i]
	}
	return nil
}

// clone copies all that a step changes in place. Other pointers are replaced, never written through.
func (s State) clone() State {
	if s.Run != nil {
		s.Run = new(*s.Run)
		s.Run.Calls = slices.Clone(s.Run.Calls)
	}
	return s
}
