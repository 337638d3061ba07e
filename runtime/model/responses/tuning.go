package responses

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// tuning is model.Options as one generation of models accepts them.
type tuning struct {
	MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
	Temperature     *float64  `json:"temperature,omitempty"`
	TopP            *float64  `json:"top_p,omitempty"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
	Include         []string  `json:"include,omitempty"`
}

type reasoning struct {
	Effort  string `json:"effort"`
	Summary string `json:"summary,omitempty"`
}

// generation is ten times a GPT model's version, or zero for a name that shows none.
type generation int

// The first generation with each trait. Options that still do not fit are repaired once they are refused.
const (
	neverReasons  generation = 40 // stands for GPT-4 and the chat models
	reasons       generation = 49 // stands for the o series
	hasMinimal    generation = 50 // and no later one has
	hasNone       generation = 51
	hasExtraHigh  generation = 52
	hasMax        generation = 56
	alwaysReasons generation = 60 // some of these refuse none
)

const minOutputTokens = 16

var (
	gptVersion = regexp.MustCompile(`\bgpt-([3-9])(?:\.(\d))?`)
	oSeries    = regexp.MustCompile(`(^|[/.:])o[1-9]\b`)
)

func generationOf(id string) generation {
	match := gptVersion.FindStringSubmatch(id)
	switch {
	case oSeries.MatchString(id):
		return reasons
	case match == nil:
		return 0
	case match[1] == "4" || strings.Contains(id, "gpt-5-chat"):
		return neverReasons
	}
	return generation(match[1][0]-'0')*10 + generation(cmp.Or(match[2], "0")[0]-'0')
}

func tune(id string, options model.Options) tuning {
	t := tuning{MaxOutputTokens: outputLimit(options)}
	gen := generationOf(id)
	effort := nearestEffort(gen, options.ReasoningEffort)
	t.Reasoning.Effort = effort
	// Models that do not reason refuse to include reasoning, so an unknown one is asked only if it has an effort.
	mayReason := effort != "none" && (gen >= reasons || effort != "")
	if mayReason {
		t.Include = []string{"reasoning.encrypted_content"}
	}
	if !mayReason || gen == 0 {
		t.Temperature, t.TopP = options.Temperature, options.TopP
	}
	if mayReason && effort != "" {
		t.Reasoning.Summary = "auto"
	}
	return t
}

func outputLimit(options model.Options) int {
	if options.MaxTokens == 0 {
		return 0
	}
	return max(options.MaxTokens, minOutputTokens)
}

// nearestEffort is the effort that a generation has, so that one definition suits a model and its fallbacks.
func nearestEffort(gen generation, effort string) string {
	switch {
	case gen == 0:
		return effort
	case gen < reasons:
		return ""
	case effort == "none" && hasNone <= gen && gen < alwaysReasons:
		return effort
	case (effort == "none" || effort == "minimal") && gen == hasMinimal:
		return "minimal"
	case effort == "none" || effort == "minimal":
		return "low"
	case (effort == "xhigh" || effort == "max") && gen < hasExtraHigh:
		return "high"
	case effort == "max" && gen < hasMax:
		return "xhigh"
	}
	return effort
}
