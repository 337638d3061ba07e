package telemetry

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// The outcomes that model calls and tool calls share. Any other names a failure.
const (
	succeeded = "ok"
	cancelled = "cancelled"
)

// work counts what the conversations on this node do.
type work struct {
	runs, interrupts, modelCalls, tokens, toolCalls *prometheus.CounterVec
	runSeconds, modelSeconds, toolSeconds           *prometheus.HistogramVec
	spend                                           prometheus.Counter
}

func (t *Telemetry) registerWork() {
	t.work = work{
		runs:         t.counters("runs_total", "Runs that ended on this node.", "status"),
		runSeconds:   t.durations("run_duration_seconds", "How long runs took, waits for people included.", "status"),
		interrupts:   t.counters("interrupts_total", "Questions on which a run parked.", "reason"),
		modelCalls:   t.counters("model_calls_total", "Model calls, each retry included.", "provider", "outcome"),
		modelSeconds: t.durations("model_call_duration_seconds", "How long model calls took.", "provider"),
		tokens:       t.counters("model_tokens_total", "Tokens sent, cached ones included, and written.", "provider", "type"),
		toolCalls:    t.counters("tool_calls_total", "Tool calls, each retry included.", "source", "outcome"),
		toolSeconds:  t.durations("tool_call_duration_seconds", "How long tool calls took.", "source"),
		spend:        t.counters("spend_usd_total", "US dollars charged for model and tool calls.").WithLabelValues(),
	}
	// A series that is born at 1 shows no increase, and the first failure would raise no alert.
	for _, status := range []protocol.RunStatus{protocol.RunCompleted, protocol.RunFailed, protocol.RunCancelled} {
		t.runs.WithLabelValues(string(status))
	}
	for _, reason := range []protocol.InterruptReason{protocol.ToolApproval, protocol.ModelApproval, protocol.NeedsSignIn, protocol.InDoubt} {
		t.interrupts.WithLabelValues(string(reason))
	}
}

// Committed counts what a step did.
func (w *work) Committed(before turn.State, out *turn.Output) {
	if out.Spend.MicroUSD > 0 {
		w.spend.Add(float64(out.Spend.MicroUSD) / 1e6)
	}
	for i := range out.Ended {
		run := &out.Ended[i].Record
		w.runs.WithLabelValues(string(run.Status)).Inc()
		w.runSeconds.WithLabelValues(string(run.Status)).Observe(max(run.FinishedAt.Sub(run.StartedAt), 0).Seconds())
	}
	if out.State.Parked() && !before.Parked() {
		for _, interrupt := range out.State.OwnInterrupts() {
			w.interrupts.WithLabelValues(string(interrupt.Reason)).Inc()
		}
	}
}

// Call is a model call or a tool call in flight.
type Call struct {
	t     *Telemetry
	from  string // the provider, or the tool's source
	began time.Time
	span  trace.Span // nil unless it is traced
}

// BeginEffect notes the start of a run's model call or tool call.
func (t *Telemetry) BeginEffect(run *Run, effect turn.Effect) Call {
	call := Call{t: t, began: time.Now()}
	call.from, _, _ = strings.Cut(effect.Model, ":")
	if effect.Call != nil {
		call.from, _, _ = strings.Cut(effect.Call.Name, "/")
	}
	if run != nil {
		call.span = run.beginEffect(effect)
	}
	return call
}

// ModelEnded notes how a model call ended. calledOff means that nobody waits for it any more.
func (c Call) ModelEnded(ended turn.ModelEnded, calledOff bool) {
	outcome, usage := succeeded, ended.Response.Usage
	switch {
	case calledOff:
		outcome = cancelled
	case ended.Error != nil:
		outcome = ended.Error.Type
	}
	c.t.tokens.WithLabelValues(c.from, "input").Add(float64(max(usage.Input, 0)))
	c.t.tokens.WithLabelValues(c.from, "output").Add(float64(max(usage.Output, 0)))
	c.t.modelCalls.WithLabelValues(c.from, outcome).Inc()
	c.t.modelSeconds.WithLabelValues(c.from).Observe(time.Since(c.began).Seconds())
	if c.span != nil {
		if outcome == succeeded {
			describeAnswer(c.span, ended)
		}
		end(c.span, outcome)
	}
}

// ToolEnded notes how a tool call ended.
func (c Call) ToolEnded(result tool.Outcome, calledOff bool) {
	outcome := string(result.Fate)
	switch {
	case result.Fate == tool.Answered && result.IsError:
		outcome = "tool_error"
	case result.Fate == tool.Answered:
		outcome = succeeded
	case calledOff:
		outcome = cancelled
	}
	c.t.toolCalls.WithLabelValues(c.from, outcome).Inc()
	c.t.toolSeconds.WithLabelValues(c.from).Observe(time.Since(c.began).Seconds())
	if c.span != nil {
		end(c.span, outcome)
	}
}
