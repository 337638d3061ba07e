package openai

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// tuning is model.Options as one model accepts them.
type tuning struct {
	Temperature         *float64 `json:"temperature,omitempty"`
	TopP                *float64 `json:"top_p,omitempty"`
	MaxTokens           int      `json:"max_tokens,omitempty"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string   `json:"reasoning_effort,omitempty"`
}

// generation is a hundred times the major version of one of the maker's models, plus the minor. It is zero for any
// other model, and for a name such as openai/gpt-5, whose router makes the adjustments itself.
type generation int

// The first generation with each trait.
const (
	reasons          generation = 500 // refuses max_tokens, and sampling while it reasons; the o series counts as this
	restsByDefault   generation = 501
	reasonsByDefault generation = 505
	toolsNeedNone    generation = 506 // here, not on the Responses API
)

var version = regexp.MustCompile(`^(?:o[1-9]|gpt-([1-9])(?:\.(\d\d?))?(?:$|[^\d]))`)

func generationOf(id string) generation {
	match := version.FindStringSubmatch(id)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(cmp.Or(match[1], "5"))
	minor, _ := strconv.Atoi(cmp.Or(match[2], "0"))
	return generation(major*100 + minor)
}

const wantsNone = "reasoning_effort to 'none'"

var errEffortBarred = adapter.Invalid("does not let this model both reason and call tools on Chat Completions: " +
	"use an endpoint whose api is openai-responses, or leave out model_options.reasoning_effort")

// barsEffort reports whether the endpoint has refused tools beside the effort that the user chose. It goes by a
// refusal and not by the model's name, because some gateways pass such a request on to Responses.
func barsEffort(req model.Request, conn *adapter.Conn) bool {
	effort := req.Options.ReasoningEffort
	return len(req.Tools) > 0 && effort != "" && effort != "none" &&
		conn.Complained(wantsNone, "function tools with reasoning_effort")
}

func tune(req model.Request, conn *adapter.Conn) tuning {
	gen, options := generationOf(req.Model), req.Options
	t := tuning{ReasoningEffort: options.ReasoningEffort}
	if len(req.Tools) > 0 && t.ReasoningEffort == "" {
		needsNone := gen >= toolsNeedNone || conn.Complained(wantsNone)
		if needsNone && !conn.Complained("support 'none'") {
			t.ReasoningEffort = "none"
		}
	}
	if conn.Maker || gen >= reasons || conn.Complained("use 'max_completion_tokens'") {
		t.MaxCompletionTokens = options.MaxTokens
	} else {
		t.MaxTokens = options.MaxTokens
	}
	rests := t.ReasoningEffort == "none" || t.ReasoningEffort == "" && restsByDefault <= gen && gen < reasonsByDefault
	if gen < reasons || rests || strings.Contains(req.Model, "-chat") {
		t.Temperature, t.TopP = options.Temperature, options.TopP
	}
	return t
}
