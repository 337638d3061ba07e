package protocol

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// Policy decides which tool calls run, which wait for a person and which are
// refused. With Name set it stands for the policy of that name in Settings, and
// its JSON is that string.
type Policy struct {
	Name            string      `json:"-"`
	Allow           Rules       `json:"allow,omitempty" doc:"The calls that run unasked."`
	Ask             Rules       `json:"ask,omitempty" doc:"The calls that wait for a person. It beats allow."`
	Deny            Rules       `json:"deny,omitempty" doc:"The calls that are refused. It beats ask."`
	Default         string      `json:"default,omitempty" enum:"allow,ask,deny" doc:"For calls that match no rule. A tool that changes things still asks unless allow matches it."`
	AllowAfter      *AllowAfter `json:"allow_after,omitempty" doc:"What stays allowed once the conversation holds outside content."`
	Budget          *Budget     `json:"budget,omitempty" doc:"A cap on spending."`
	ApprovalTimeout *Seconds    `json:"approval_timeout,omitempty" doc:"Seconds after which a waiting approval is rejected."`
}

// MarshalJSON implements json.Marshaler.
func (p Policy) MarshalJSON() ([]byte, error) {
	if p.Name != "" {
		return plainjson.Marshal(p.Name)
	}
	type fields Policy
	return plainjson.Marshal(fields(p))
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Policy) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &p.Name)
	}
	type fields Policy
	return json.Unmarshal(data, (*fields)(p))
}

// Rules is a list of patterns or, in JSON where any has a message, a map from pattern to message.
type Rules []Rule

// Rule is a pattern such as "workers/refund(amount <= 100)", and what to say when it matches.
type Rule struct {
	Pattern string
	Message string
}

// MarshalJSON implements json.Marshaler.
func (r Rules) MarshalJSON() ([]byte, error) {
	patterns, messages, plain := make([]string, len(r)), make(map[string]string, len(r)), true
	for i, rule := range r {
		patterns[i], messages[rule.Pattern] = rule.Pattern, rule.Message
		plain = plain && rule.Message == ""
	}
	if plain {
		return plainjson.Marshal(patterns)
	}
	return plainjson.Marshal(messages)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Rules) UnmarshalJSON(data []byte) (err error) {
	var patterns []string
	var messages map[string]string
	if bytes.HasPrefix(data, []byte("{")) {
		err = json.Unmarshal(data, &messages)
		patterns = slices.Sorted(maps.Keys(messages))
	} else {
		err = json.Unmarshal(data, &patterns)
	}
	*r = nil
	for _, pattern := range patterns {
		*r = append(*r, Rule{Pattern: pattern, Message: messages[pattern]})
	}
	return err
}

// AllowAfter lists the calls that stay allowed once a conversation holds outside content.
type AllowAfter struct {
	Outside []string `json:"outside,omitempty" doc:"Patterns of calls."`
}

// Budget caps what all of an agent's conversations spend in a period.
type Budget struct {
	USD         *float64 `json:"usd,omitempty" doc:"The cap in US dollars."`
	Tokens      *int64   `json:"tokens,omitempty" doc:"The cap in tokens."`
	Per         string   `json:"per,omitempty" enum:"turn,day,week,month,total" doc:"The period: day by default."`
	Timezone    string   `json:"timezone,omitempty" doc:"The IANA zone in which periods begin."`
	OnExhausted string   `json:"on_exhausted,omitempty" enum:"ask,deny" doc:"Whether to ask a person (the default) or fail the run."`
}
