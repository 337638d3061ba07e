package gemini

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

// config is model.Options as one generation of models accepts them, and the form of the answer.
type config struct {
	MaxOutputTokens int             `json:"maxOutputTokens,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	TopP            *float64        `json:"topP,omitempty"`
	Thinking        thinking        `json:"thinkingConfig,omitzero"`
	MediaType       string          `json:"responseMimeType,omitempty"`
	Schema          json.RawMessage `json:"responseJsonSchema,omitempty"`
}

type thinking struct {
	Level           string `json:"thinkingLevel,omitempty"`
	Budget          *int   `json:"thinkingBudget,omitempty"`
	IncludeThoughts bool   `json:"includeThoughts,omitempty"`
}

// generation is ten times a Gemini model's version. A name without one, such as
// gemini-flash-latest, counts as the newest.
type generation int

// The first generation with each trait.
const (
	thinks           generation = 25
	thinksByLevel    generation = 30
	checksSignatures generation = 30
	formatsWithTools generation = 30 // takes an answer's schema and tools in one request
	ignoresSampling  generation = 36
	lacksMinimal     generation = 37
)

var version = regexp.MustCompile(`gemini-([1-9])(?:\.(\d))?\b`)

func generationOf(id string) generation {
	match := version.FindStringSubmatch(id)
	if match == nil {
		return math.MaxInt
	}
	return generation(match[1][0]-'0')*10 + generation(cmp.Or(match[2], "0")[0]-'0')
}

// efforts gives each reasoning_effort a level, and a budget within every 2.5 model's range.
var efforts = map[string]struct {
	level  string
	budget int
}{
	"none": {"MINIMAL", 0}, "minimal": {"MINIMAL", 512}, "low": {"LOW", 1024}, "medium": {"MEDIUM", 8192},
	"high": {"HIGH", 24576}, "xhigh": {"HIGH", 24576}, "max": {"HIGH", 24576},
}

// minProBudget is as near as a Pro model comes to not thinking.
const minProBudget = 128

func tune(id string, options model.Options) (config, error) {
	c := config{MaxOutputTokens: options.MaxTokens}
	gen, pro := generationOf(id), strings.Contains(id, "-pro")
	if gen < ignoresSampling || !strings.Contains(id, "gemini-") {
		c.Temperature, c.TopP = options.Temperature, options.TopP
	}
	effort, known := efforts[options.ReasoningEffort]
	switch {
	case options.ReasoningEffort == "" || gen < thinks:
		return c, nil
	case !known:
		return c, adapter.Invalid(fmt.Sprintf(
			"takes a reasoning_effort of none, minimal, low, medium, high, xhigh or max, not %.32q",
			options.ReasoningEffort))
	case gen < thinksByLevel && pro:
		c.Thinking.Budget = new(max(effort.budget, minProBudget))
	case gen < thinksByLevel:
		c.Thinking.Budget = &effort.budget
	case effort.level == "MINIMAL" && (pro || gen >= lacksMinimal):
		c.Thinking.Level = "LOW"
	default:
		c.Thinking.Level = effort.level
	}
	c.Thinking.IncludeThoughts = options.ReasoningEffort != "none"
	return c, nil
}
