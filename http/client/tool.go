package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wardrikd/wardrik/protocol"
)

// Hint is a promise about a tool. One with neither ReadOnly nor Idempotent is
// never run twice without a person's approval.
type Hint string

// The hints.
const (
	// ReadOnly says that the tool changes nothing. It needs no approval by default, and may be run again.
	ReadOnly Hint = "readOnlyHint"
	// Idempotent says that a second call with the same IdempotencyKey does no more, so it may be run again.
	Idempotent Hint = "idempotentHint"
	// OpenWorld says that results hold outside content, such as a web page, which may try to steer the model.
	OpenWorld Hint = "openWorldHint"
)

// Tool is a function that agents can call, as workers/NAME. NewTool makes one.
type Tool struct {
	name    string
	listing object
	run     func(ctx context.Context, arguments json.RawMessage) (any, error)
	invalid error
}

type object = map[string]any

// NewTool makes a tool of fn. In is a struct, from which the schema of the
// arguments is taken: a field is required unless its json tag has omitempty or
// omitzero, and its jsonschema tag describes it to the model. An Out that is a
// string reaches the model as it is, and any other as JSON; so does an error's text.
func NewTool[In, Out any](name, description string, fn func(context.Context, In) (Out, error), hints ...Hint) Tool {
	annotations := map[Hint]bool{}
	for _, hint := range []Hint{ReadOnly, Idempotent, OpenWorld} {
		annotations[hint] = slices.Contains(hints, hint)
	}
	schema, err := jsonschema.For[In](nil)
	switch {
	case err != nil:
	case schema.Type != "object":
		err = fmt.Errorf("its arguments must be a struct, not %T", *new(In))
	case !regexp.MustCompile(`^[\w.-]{1,128}$`).MatchString(name):
		err = errors.New("its name must be 1 to 128 letters, digits, dots, dashes or underscores")
	}
	return Tool{
		name:    name,
		invalid: err,
		listing: object{"name": name, "description": description, "inputSchema": schema, "annotations": annotations},
		run: func(ctx context.Context, arguments json.RawMessage) (any, error) {
			var in In
			if err := json.Unmarshal(arguments, &in); err != nil {
				return nil, fmt.Errorf("read arguments: %w", err)
			}
			return fn(ctx, in)
		},
	}
}

// Call says on whose behalf a tool runs.
type Call struct {
	// Target is the conversation that made the call.
	Target protocol.Target
	// Run is the run's ID.
	Run string
	// Principal is who sent the message that the run answers.
	Principal string
	// IdempotencyKey is the same each time that this call is sent.
	IdempotencyKey string

	progress func(done, total float64)
	cost     atomic.Pointer[float64]
}

type callKey struct{}

// CallOf returns the call that a tool's context belongs to. With any other
// context, as in a tool's own tests, it returns an empty one that is safe to use.
func CallOf(ctx context.Context) *Call {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		return call
	}
	return &Call{}
}

// Progress tells the run's readers how far the call has come. A total of 0 is unknown.
func (c *Call) Progress(done, total float64) {
	if c.progress != nil {
		c.progress(done, total)
	}
}

// SetCost says what the call cost in US dollars, which budgets count. It holds for a call that fails, too.
func (c *Call) SetCost(usd float64) {
	if !math.IsNaN(usd) && !math.IsInf(usd, 0) {
		c.cost.Store(&usd)
	}
}

// result is the MCP result of a call that gave out or err.
func (c *Call) result(out any, err error) object {
	if errors.Is(err, ErrDeferred) {
		meta := object{"deferred": true}
		if cost := c.cost.Load(); cost != nil {
			meta["costUsd"] = *cost
		}
		return object{"content": []object{}, "_meta": meta}
	}
	result := object{}
	text, isText := out.(string)
	if err == nil && !isText {
		var encoded []byte
		encoded, err = json.Marshal(out)
		if err == nil && encoded[0] == '{' && len(encoded) <= protocol.MaxToolResultBytes {
			result["structuredContent"] = json.RawMessage(encoded)
		}
		text = string(encoded)
	}
	if err != nil {
		text, result["isError"] = err.Error(), true
	}
	// The node cuts a result at the limit, and says so; far more could pass its limit on frames.
	result["content"] = []object{{"type": "text", "text": text[:min(len(text), 2*protocol.MaxToolResultBytes)]}}
	if cost := c.cost.Load(); cost != nil {
		result["_meta"] = object{"costUsd": *cost}
	}
	return result
}
