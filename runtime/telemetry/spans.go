package telemetry

import (
	"cmp"
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// Attributes that the GenAI conventions have no name for.
const (
	outcomeKey = attribute.Key("wardrik.outcome")
	costKey    = attribute.Key("wardrik.cost_micro_usd")
	purposeKey = attribute.Key("wardrik.purpose")
)

// Run is the span of one stretch of a run: until it ends, parks or leaves this node.
// So nothing is held for a run that waits for days. Each stretch is a root of the
// trace whose ID is the run's, unless the run is a subagent's: then it is beneath its parent's span.
// Spans hold no message, argument, result or error text.
type Run struct {
	id     string
	tracer trace.Tracer
	span   trace.Span
	// about says whose run it is, on each of its spans.
	about []attribute.KeyValue
}

// FollowRun ends and begins spans to match a committed step, and returns the one
// that is open, if any. stays says whether the conversation is still this node's.
func (t *Telemetry) FollowRun(open *Run, target protocol.Target, out *turn.Output, stays bool) *Run {
	if t.tracer == nil {
		return nil
	}
	for i := range out.Ended {
		record := &out.Ended[i].Record
		if open == nil || open.id != record.ID { // it was parked, or failed as it began
			open.Abandon()
			open = t.beginRun(target, record)
		}
		open.finish(record)
		open = nil
	}
	switch run := out.State.Run; {
	case run == nil:
	case open == nil && stays && !run.Parked:
		return t.beginRun(target, &run.Record)
	case open != nil && run.Parked:
		open.pause(string(protocol.RunWaiting))
		return nil
	}
	return open
}

// SampledID is the span's ID, or "" unless it is being recorded. r may be nil.
func (r *Run) SampledID() string {
	if r == nil || !r.span.SpanContext().IsSampled() {
		return ""
	}
	return r.span.SpanContext().SpanID().String()
}

// Abandon ends the span of a run that this node no longer has. r may be nil.
func (r *Run) Abandon() {
	if r != nil {
		r.pause("moved")
	}
}

func (t *Telemetry) beginRun(target protocol.Target, record *turn.Record) *Run {
	agent, conversation := string(target.Agent), string(target.Agent)
	if target.Conversation != "" {
		conversation += "#" + target.Conversation
	}
	r := &Run{id: record.ID, tracer: t.tracer, about: []attribute.KeyValue{
		semconv.GenAIAgentID(agent), semconv.GenAIAgentName(agent), semconv.GenAIConversationID(conversation),
	}}
	// A parent with a trace ID and no span ID gives a root in that trace, whoever made the provider.
	var parent trace.SpanContextConfig
	parent.TraceID, _ = trace.TraceIDFromHex(cmp.Or(record.Trace, record.ID))
	if id, err := trace.SpanIDFromHex(record.ParentSpan); err == nil {
		parent.SpanID, parent.TraceFlags, parent.Remote = id, trace.FlagsSampled, true
	}
	ctx := trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(parent))
	_, r.span = t.tracer.Start(ctx, "invoke_agent "+agent, trace.WithAttributes(r.about...),
		trace.WithAttributes(semconv.GenAIOperationNameInvokeAgent), trace.WithAttributes(describeModel(record.Model)...))
	return r
}

func (r *Run) pause(outcome string) {
	r.span.SetAttributes(outcomeKey.String(outcome))
	r.span.End()
}

// finish gives the last stretch the sums of the whole run.
func (r *Run) finish(record *turn.Record) {
	r.span.SetAttributes(costKey.Int64(record.CostMicroUSD),
		semconv.GenAIUsageInputTokensKey.Int64(record.InputTokens), semconv.GenAIUsageOutputTokensKey.Int64(record.OutputTokens))
	if record.Status == protocol.RunFailed && record.Error != nil {
		fail(r.span, string(record.Error.Type))
	}
	r.pause(string(record.Status))
}

func (r *Run) beginEffect(effect turn.Effect) (span trace.Span) {
	ctx := trace.ContextWithSpan(context.Background(), r.span)
	if call := effect.Call; call != nil {
		_, span = r.tracer.Start(ctx, "execute_tool "+call.Name, trace.WithAttributes(r.about...), trace.WithAttributes(
			semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(call.Name), semconv.GenAIToolCallID(call.ID), semconv.GenAIToolType("function")))
		return span
	}
	_, model, _ := strings.Cut(effect.Model, ":")
	_, span = r.tracer.Start(ctx, "chat "+model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(r.about...),
		trace.WithAttributes(semconv.GenAIOperationNameChat, semconv.GenAIRequestStream(true)), trace.WithAttributes(describeModel(effect.Model)...))
	if effect.ModelCall.Cut != 0 {
		span.SetAttributes(purposeKey.String("compaction"))
	}
	return span
}

func describeModel(name string) []attribute.KeyValue {
	provider, model, _ := strings.Cut(name, ":")
	return []attribute.KeyValue{semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(model)}
}

func describeAnswer(span trace.Span, ended turn.ModelEnded) {
	usage := ended.Response.Usage
	span.SetAttributes(
		semconv.GenAIUsageInputTokensKey.Int64(usage.Input), semconv.GenAIUsageOutputTokensKey.Int64(usage.Output),
		semconv.GenAIUsageCacheReadInputTokensKey.Int64(usage.CacheRead), semconv.GenAIUsageCacheCreationInputTokensKey.Int64(usage.CacheWrite))
	if ended.Cost != nil {
		span.SetAttributes(costKey.Int64(ended.Cost.MicroUSD))
	}
}

// end closes a call's span.
func end(span trace.Span, outcome string) {
	span.SetAttributes(outcomeKey.String(outcome))
	if outcome != succeeded && outcome != cancelled {
		fail(span, outcome)
	}
	span.End()
}

func fail(span trace.Span, kind string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(kind))
	span.SetStatus(codes.Error, kind)
}
