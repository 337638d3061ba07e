package anthropic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// tuning is model.Options as one generation of models accepts them.
type tuning struct {
	MaxTokens    int          `json:"max_tokens"`
	Temperature  *float64     `json:"temperature,omitempty"`
	TopP         *float64     `json:"top_p,omitempty"`
	Thinking     thinking     `json:"thinking,omitzero"`
	OutputConfig outputConfig `json:"output_config,omitzero"`
}

type thinking struct {
	Type         string   `json:"type"`
	BudgetTokens int      `json:"budget_tokens,omitempty"`
	Display      string   `json:"display,omitempty"`
	BlockBinding *binding `json:"block_binding,omitempty"`
}

type binding struct {
	OnMismatch string `json:"prefix_mismatch_behavior"`
}

type outputConfig struct {
	Effort string        `json:"effort,omitempty"`
	Format *outputFormat `json:"format,omitempty"`
}

type outputFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

// generation is ten times a Claude model's version, or zero for any other model.
type generation int

// The first generation with each trait.
const (
	thinks          generation = 37
	samplesOneWay   generation = 41 // takes temperature or top_p, not both
	formatsOutput   generation = 45
	thinksAdaptive  generation = 46
	samplesNoWay    generation = 47 // also adds xhigh, and hides its thinking unless asked
	thinksByDefault generation = 50 // some of these refuse to have it turned off
	bindsThinking   generation = 51 // to the system prompt, the tools and all earlier messages

	// unnumbered is a Claude model whose name has no version. It is sent nothing that some generation would refuse
	// unless the options ask for it.
	unnumbered generation = math.MaxInt
)

const (
	minThinkingBudget = 1024
	maxTemperature    = 1
)

var version = regexp.MustCompile(`claude-(?:[a-z]+-)?([1-9])(?:[-.](\d))?\b`)

func generationOf(id string) generation {
	match := version.FindStringSubmatch(id)
	switch {
	case match != nil:
		return generation(match[1][0]-'0')*10 + generation(cmp.Or(match[2], "0")[0]-'0')
	case strings.Contains(id, "claude-"):
		return unnumbered
	}
	return 0
}

func tune(id string, options model.Options) (tuning, error) {
	gen, effort := generationOf(id), options.ReasoningEffort
	budget, ok := thinkingBudget(effort)
	if !ok {
		return tuning{}, adapter.Invalid(fmt.Sprintf("takes a reasoning_effort of none, minimal, low, medium, high, xhigh or max, not %.32q", effort))
	}
	t := tuning{MaxTokens: cmp.Or(options.MaxTokens, defaultMaxTokens(gen, effort))}
	switch {
	case effort == "none" && gen == unnumbered:
		t.OutputConfig.Effort = "low"
	case gen >= thinksByDefault && gen != unnumbered:
		// Said even when it is the default: without display, the words between tool calls arrive empty.
		t.thinkAdaptively(gen, effort)
	case budget == 0, 0 < gen && gen < thinks:
	case gen >= thinksAdaptive:
		t.thinkAdaptively(gen, effort)
	case t.MaxTokens <= minThinkingBudget:
		return tuning{}, adapter.Invalid(fmt.Sprintf("needs a max_tokens above %d with a reasoning_effort", minThinkingBudget))
	default:
		// Thinking counts against max_tokens, so leave room to answer.
		t.Thinking = thinking{Type: "enabled", BudgetTokens: max(min(budget, t.MaxTokens/4*3), minThinkingBudget)}
	}
	if t.Thinking.Type == "" && gen < samplesNoWay {
		if options.Temperature != nil {
			t.Temperature = new(min(*options.Temperature, maxTemperature))
		}
		if t.Temperature == nil || gen < samplesOneWay {
			t.TopP = options.TopP
		}
	}
	return t, nil
}

func (t *tuning) thinkAdaptively(gen generation, effort string) {
	t.Thinking.Type = "adaptive"
	if gen >= samplesNoWay {
		t.Thinking.Display = "summarized"
	}
	if gen >= bindsThinking {
		// A compaction, new instructions or a missing tool would otherwise have every later request refused.
		t.Thinking.BlockBinding = &binding{OnMismatch: "drop_block"}
	}
	switch {
	case effort == "minimal" || effort == "none":
		effort = "low"
	case effort == "xhigh" && gen < samplesNoWay:
		effort = "high"
	}
	t.OutputConfig.Effort = effort
}

// omitRefused takes out what a gateway, or an older version of the API, has refused.
func (t *tuning) omitRefused(conn *adapter.Conn) {
	if t.Thinking.BlockBinding != nil && conn.Complained("block_binding", "anthropic-beta", "beta flag") {
		t.Thinking.BlockBinding = nil
	}
	if t.Thinking.Display != "" && conn.Complained(".display") {
		t.Thinking.Display = ""
	}
	if t.Thinking.Type == "adaptive" && conn.Complained("'adaptive'", "adaptive thinking") {
		t.Thinking = thinking{}
	}
}

// askForOutput holds the answer to req.Output if the model can be held to it, and else returns req with words for it.
func (t *tuning) askForOutput(req model.Request) model.Request {
	schema := adapter.StrictOutput(req.Output, adapter.Anthropic)
	if schema == nil || generationOf(req.Model) < formatsOutput {
		return adapter.InstructOutput(req)
	}
	t.OutputConfig.Format = &outputFormat{Type: "json_schema", Schema: schema}
	return req
}

func thinkingBudget(effort string) (tokens int, known bool) {
	switch effort {
	case "", "none":
		return 0, true
	case "minimal":
		return minThinkingBudget, true
	case "low":
		return 2048, true
	case "medium":
		return 8192, true
	case "high":
		return 16384, true
	case "xhigh", "max":
		return 32768, true
	}
	return 0, false
}

// defaultMaxTokens, which the API requires, is within what every model of a
// generation can write.
func defaultMaxTokens(gen generation, effort string) int {
	switch {
	case gen >= thinksAdaptive && (effort == "xhigh" || effort == "max"):
		return 64_000
	case gen >= thinks:
		return 32_000
	case gen == 30:
		return 4096
	}
	return 8192
}
