package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// maxRepairs bounds the repairs of one call. A refusal costs no tokens, and each repair answers its own cause.
const maxRepairs = 6

// errUnchanged stands in for the answer to a request that a repair left as it was.
var errUnchanged = errors.New("the request is the one that was refused")

// repairer gets one call past its provider's refusals.
type repairer struct {
	scope    scope
	proven   []lesson // by this call: each made a complaint go away
	trial    []lesson
	tried    []lesson
	watched  []string // the phrases that the wire format asked about
	lastBody []byte
}

// exchange posts req until the provider takes it, or no repair is left that fits the complaint.
// What got it through is remembered, so that later calls do not pay for the refusal.
func (r *repairer) exchange(ctx context.Context, conn *Conn, req model.Request, answer *Answer, post Exchange) error {
	var refusal *failure
	var grievance string // the latest complaint, and whom it blames
	var refusedTools []model.Tool
	var refusedFiles attached // of the first refusal, so that each repair of them is tried once
	for range maxRepairs + 1 {
		repaired, leftOut := r.apply(req)
		*answer, conn.status, conn.taken = Answer{OnDelta: answer.OnDelta}, 0, false
		err := post(ctx, conn, repaired, answer)
		offered := slices.DeleteFunc(slices.Clone(req.Tools), isAmong(append(leftOut, answer.LeftOut...)))
		answer.LeftOut = append(answer.LeftOut, leftOut...)

		latest := cmp.Or(asRefusal(err, conn.status, answer), conn.attached.refusal(err, conn.status))
		switch {
		case errors.Is(err, errUnchanged):
		case latest == nil:
			if conn.taken && conn.status == http.StatusOK {
				lessons.learn(r.scope, append(r.proven, r.trial...))
			}
			return err
		default:
			// The same words can blame the next tool, once it has moved up into the place of one left out.
			blamed, _ := blamedTool(latest.quote, offered)
			if latest.quote+blamed.Name != grievance {
				r.proven = append(r.proven, r.trial...)
			}
			refusal, grievance, refusedTools = latest, latest.quote+blamed.Name, offered
			if refusedFiles.sent == nil {
				refusedFiles = conn.attached
			}
		}
		r.trial = r.next(refusedFiles.repairs(refusal.quote, r.diagnose(refusal.quote, req, refusedTools)))
		if r.trial == nil {
			return refusal
		}
		conn.close()
	}
	lessons.learn(r.scope, r.proven) // the next call goes on from here
	return refusal
}

// asRefusal is err if it finds fault with the request before any of the answer has come, and else nil.
func asRefusal(err error, status int, answer *Answer) *failure {
	f, failed := errors.AsType[*failure](err)
	switch {
	case !failed || answer.written.bytes > 0:
		return nil
	case f.badRequest:
		return &failure{kind: invalidRequest, what: "turned the request down", quote: f.quote, inStream: true}
	case status == http.StatusInternalServerError && fromTemplate.MatchString(f.quote),
		f.kind == invalidRequest && (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity):
		return f
	}
	return nil
}

func isAmong(leftOut []model.LeftOut) func(model.Tool) bool {
	return func(tool model.Tool) bool {
		return slices.ContainsFunc(leftOut, func(out model.LeftOut) bool { return out.Name == tool.Name })
	}
}

// next is the first of the candidates that has something new to try.
func (r *repairer) next(candidates [][]lesson) []lesson {
	r.trial = nil
	for _, candidate := range candidates {
		if slices.ContainsFunc(candidate, func(l lesson) bool { return !r.knows(l) && !slices.Contains(r.tried, l) }) {
			r.tried = append(r.tried, candidate...)
			return candidate
		}
	}
	return nil
}

func (r *repairer) knows(l lesson) bool {
	return slices.Contains(r.trial, l) || slices.Contains(r.proven, l) || lessons.has(r.scope, l)
}

// checkChanged keeps a request that was just refused from being sent again.
func (r *repairer) checkChanged(body []byte) error {
	if bytes.Equal(body, r.lastBody) {
		return errUnchanged
	}
	r.lastBody = body
	return nil
}

// Complained reports whether the endpoint has refused this model a request with one of these phrases, given in lower
// case. A wire format asks before it adds or omits a field on which servers differ, and is then called again when a
// refusal has the phrase.
func (c *Conn) Complained(phrases ...string) bool {
	r := &c.repairer
	r.watched = append(r.watched, phrases...)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return r.knows(lesson{heedPhrase, phrase}) })
}

// apply is req as all that is known of the endpoint would have it, and the tools that this leaves out.
func (r *repairer) apply(req model.Request) (model.Request, []model.LeftOut) {
	if r.knows(samplingLesson(req.Options)) {
		req.Options.Temperature, req.Options.TopP = nil, nil
	}
	for req.Options.ReasoningEffort != "" && r.knows(effortLesson(req.Options.ReasoningEffort, req)) {
		req.Options.ReasoningEffort = nearerEffort[req.Options.ReasoningEffort]
	}
	if req.Output != nil && r.knows(outputLesson(req)) {
		req = InstructOutput(req)
	}
	for i, message := range slices.Backward(req.Messages) {
		if message.Role == model.Assistant && r.knows(lesson{plainHistory, message.ID}) {
			req.Messages = disown(req.Messages, i)
			req = Alternate(req)
			break
		}
	}
	if len(r.trial)+len(r.proven) == 0 && !lessons.hasAny(r.scope) {
		return req, nil // and no schema need be hashed
	}
	var tools []model.Tool
	var leftOut []model.LeftOut
	for _, tool := range req.Tools {
		switch digest := toolDigest(tool); {
		case r.knows(lesson{leaveToolOut, digest}):
			leftOut = append(leftOut, model.LeftOut{Name: tool.Name, Reason: "the provider refused its definition"})
			continue
		case r.knows(lesson{plainTool, digest}):
			if schema := toolSchema(tool, Gemini); schema != nil {
				tool.Schema = schema.raw()
			}
		}
		tools = append(tools, tool)
	}
	req.Tools = tools
	return req, leftOut
}

// disown is messages with no opaque data or provider's ID up to last. Later answers keep theirs, which are bound to
// the history in just this form.
func disown(messages []model.Message, last int) []model.Message {
	messages = slices.Clone(messages)
	for i := range messages[:last+1] {
		messages[i].Origin = ""
	}
	return messages
}

func toolDigest(tool model.Tool) string {
	return ShortID(strings.Join([]string{tool.Name, tool.Description, string(tool.Schema)}, "\x00"))
}

// samplingLesson is about these very values: one agent's refused 1.9 must not take away another's 0.
func samplingLesson(options model.Options) lesson {
	return lesson{omitSampling, string(encode([]any{options.Temperature, options.TopP, options.ReasoningEffort}))}
}

func effortLesson(effort string, req model.Request) lesson {
	return lesson{avoidEffort, besideTools(effort, req)}
}

func outputLesson(req model.Request) lesson {
	return lesson{instructOutput, besideTools(ShortID(string(req.Output)), req)}
}

// besideTools keeps a refusal that may be due to the tools from binding the agents that have none.
func besideTools(subject string, req model.Request) string {
	if len(req.Tools) > 0 {
		return subject + " with tools"
	}
	return subject
}

func countLesson(tools int) lesson { return lesson{limitTools, strconv.Itoa(tools)} }
