package protocol

import (
	"bytes"
	"encoding/json"
	"math"
	"time"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// Definition is everything that an agent is. A zero field takes its template's value, or else its default.
// A list or a map that is empty, but not nil, replaces the template's.
type Definition struct {
	Template      TemplateID             `json:"template,omitempty" level:"2" doc:"The template that fills in the keys left out here, such as acme/triage."`
	Vars          map[string]string      `json:"vars,omitzero" level:"2" doc:"The text for each {{NAME}} in the instructions."`
	Model         string                 `json:"model,omitempty" doc:"provider:model. Required unless Settings has a default."`
	Fallback      []string               `json:"fallback,omitzero" level:"2" doc:"Models to try, in order, when the one before fails."`
	Instructions  string                 `json:"instructions,omitempty" doc:"The system prompt."`
	DisplayName   string                 `json:"display_name,omitempty" doc:"A name for people."`
	Description   string                 `json:"description,omitempty" doc:"What the agent is for."`
	Tools         []string               `json:"tools,omitzero" doc:"Patterns: workers/*, SERVER/*, SERVER/TOOL or files."`
	Policy        *Policy                `json:"policy,omitempty" doc:"A policy, or the name of one in Settings."`
	Triggers      []Trigger              `json:"triggers,omitempty" doc:"Clocks and webhooks that start turns."`
	Timeout       *Seconds               `json:"timeout,omitempty" doc:"Seconds that a turn may take, not counting time parked. No limit by default."`
	IdleTimeout   *Limit                 `json:"idle_timeout,omitempty" doc:"Seconds of idleness before the agent sleeps: 900 by default."`
	MaxIterations *Limit                 `json:"max_iterations,omitempty" doc:"Model calls in one turn: 25 by default."`
	Retries       *Retries               `json:"retries,omitempty" doc:"How a failed model call is tried again."`
	ModelOptions  *ModelOptions          `json:"model_options,omitempty" doc:"Settings for each model call."`
	Output        *Output                `json:"output,omitempty" level:"2" doc:"Makes each answer a JSON value that fits a schema."`
	Compaction    *Compaction            `json:"compaction,omitempty" doc:"When older history becomes a summary; false for never."`
	Notify        *Notify                `json:"notify,omitempty" doc:"The targets in Settings that are told about runs."`
	ToolOptions   map[string]ToolOptions `json:"tool_options,omitzero" level:"2" doc:"Timeouts, and tools that a turn needs, by pattern."`
	Workspace     *Workspace             `json:"workspace,omitempty" doc:"Other agents' files that this one sees."`
	Memory        *Memory                `json:"memory,omitempty" level:"2" doc:"Makes its files a memory that it can search; true for the defaults."`

	Subagents map[string]Subagent `json:"subagents,omitzero" level:"2" doc:"Other agents that it can call, each as the tool subagents/NAME."`
	Channels  []string            `json:"channels,omitzero" level:"2" doc:"The channels in Settings whose rooms it may answer in."`
}

// Seconds is a duration, which may have a fraction.
type Seconds float64

// Duration converts s. Anything beyond a century counts as a century.
func (s Seconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(float64(min(s, century)) * float64(time.Second))
}

// Limit is a number, or Infinity, which JSON spells "infinity".
type Limit float64

// Infinity is the Limit that is never reached.
const Infinity Limit = math.MaxFloat64

// MarshalJSON implements json.Marshaler.
func (l Limit) MarshalJSON() ([]byte, error) {
	if l >= Infinity {
		return []byte(`"infinity"`), nil
	}
	return plainjson.Marshal(float64(l))
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Limit) UnmarshalJSON(data []byte) error {
	var word string
	if json.Unmarshal(data, &word) == nil && word == "infinity" {
		*l = Infinity
		return nil
	}
	return json.Unmarshal(data, (*float64)(l))
}

// Retries says how a failed model call is tried again.
type Retries struct {
	Attempts    *int     `json:"attempts,omitempty" doc:"Retries after the first try: 6 by default, and may be 0."`
	MaxWait     *Seconds `json:"max_wait,omitempty" doc:"The longest pause, in seconds: 60 by default."`
	OnExhausted string   `json:"on_exhausted,omitempty" enum:"ask,fail,wait" level:"2,wait" doc:"Whether to ask a person (the default), fail the run, or keep trying."`
}

// ModelOptions tune each model call.
type ModelOptions struct {
	Temperature       *float64 `json:"temperature,omitempty" doc:"The sampling temperature."`
	TopP              *float64 `json:"top_p,omitempty" doc:"The share of probability to sample from."`
	MaxTokens         *int     `json:"max_tokens,omitempty" doc:"The most tokens in one answer."`
	ReasoningEffort   string   `json:"reasoning_effort,omitempty" doc:"How hard the model thinks, such as low or high."`
	StreamIdleTimeout *Seconds `json:"stream_idle_timeout,omitempty" doc:"Seconds of silence after which a call is tried again: 300 by default."`
}

// Compaction says when older history becomes a summary. With Off set, its JSON is false.
type Compaction struct {
	Off    bool     `json:"-"`
	At     *float64 `json:"at,omitempty" doc:"The share of the window past which a turn compacts: 0.6 by default."`
	Keep   *float64 `json:"keep,omitempty" doc:"The share of the window kept word for word: 0.25 by default."`
	Window *int     `json:"window,omitempty" doc:"The window in tokens, in place of the model's own."`
}

// MarshalJSON implements json.Marshaler.
func (c Compaction) MarshalJSON() ([]byte, error) {
	if c.Off {
		return []byte("false"), nil
	}
	type fields Compaction
	return plainjson.Marshal(fields(c))
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Compaction) UnmarshalJSON(data []byte) error {
	if text := string(data); text == "false" || text == "true" {
		*c = Compaction{Off: text == "false"}
		return nil
	}
	type fields Compaction
	return json.Unmarshal(data, (*fields)(c))
}

// Notify says who is told, and of what. Its JSON may also be just Names.
type Notify struct {
	To Names    `json:"to" doc:"Names of targets in Settings."`
	On []string `json:"on,omitzero" enum:"parked,failed,finished" doc:"What to tell of: parked and failed by default."`
}

// MarshalJSON implements json.Marshaler.
func (n Notify) MarshalJSON() ([]byte, error) {
	if n.On == nil {
		return plainjson.Marshal(n.To)
	}
	type fields Notify
	return plainjson.Marshal(fields(n))
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Notify) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, &n.To)
	}
	type fields Notify
	return json.Unmarshal(data, (*fields)(n))
}

// Names is a list of names. Its JSON may also be one bare name.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*n = Names{""}
		return json.Unmarshal(data, &(*n)[0])
	}
	return json.Unmarshal(data, (*[]string)(n))
}

// Workspace mounts other agents' files, each under shared/<mount>/.
type Workspace struct {
	Shared map[string]Mount `json:"shared,omitempty" doc:"Mounts by name, each under shared/NAME/."`
}

// Mount is another agent's files. Mode is read or write.
type Mount struct {
	Agent AgentID `json:"agent" doc:"The agent whose files these are."`
	Mode  string  `json:"mode,omitempty" enum:"read,write" doc:"What may be done to them."`
}

// UnmarshalJSON implements json.Unmarshaler. A mount may be written as just its agent's ID.
func (m *Mount) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*m = Mount{}
		return json.Unmarshal(data, &m.Agent)
	}
	type fields Mount
	return json.Unmarshal(data, (*fields)(m))
}

// Trigger starts turns by the clock or from a webhook. It has one of Every, At and Webhook.
type Trigger struct {
	Name     string   `json:"name,omitempty" doc:"Unique among the agent's triggers."`
	Prompt   string   `json:"prompt" doc:"The message that it sends."`
	Every    string   `json:"every,omitempty" doc:"Five-field cron, @daily and its kin, or an interval such as 90s, 5m, 2h or 1d."`
	At       string   `json:"at,omitempty" doc:"The one time at which it fires, in RFC 3339."`
	Webhook  *Webhook `json:"webhook,omitempty" doc:"Makes it fire on deliveries."`
	Timezone string   `json:"timezone,omitempty" doc:"The IANA zone that every is read in."`
	Overlap  string   `json:"overlap,omitempty" enum:"skip,queue,settle" doc:"What to do if the conversation is busy."`
	Missed   string   `json:"missed,omitempty" enum:"run_once,skip" doc:"What to do about a time that is over 60 s late."`
	Jitter   Seconds  `json:"jitter,omitempty" doc:"The most seconds of random delay."`
	AskIn    string   `json:"ask_in,omitempty" doc:"The conversation, which may hold fields of a delivery: issue-{issue.number}."`
	RunAs    string   `json:"run_as,omitempty" doc:"The principal whose sign-ins its runs use."`
}

// Webhook says how a trigger's deliveries prove themselves.
type Webhook struct {
	Secret string   `json:"secret" doc:"A secret of the agent's owner, as ${NAME}."`
	Verify string   `json:"verify,omitempty" enum:"shared,standard,github,stripe,slack" doc:"How a delivery proves itself: shared by default."`
	Events []string `json:"events,omitempty" doc:"The kinds of delivery that start a turn: all by default."`
}

// DefinitionView is an agent's definition as stored, with the tool patterns that match nothing now.
type DefinitionView struct {
	Definition Definition           `json:"definition" doc:"The definition as stored."`
	Missing    []string             `json:"missing" doc:"The tool patterns that match nothing now."`
	NextRuns   map[string]time.Time `json:"next_runs,omitempty" doc:"When each trigger next fires."`
	Warnings   []string             `json:"warnings,omitempty" doc:"Policy rules that fit none of its tools now, and triggers that run without their owner's sign-ins."`
	// ETag names this version, for DefineIf and PatchDefinition. Over HTTP it is the header.
	ETag      string    `json:"-"`
	FollowUps []Trigger `json:"follow_ups,omitempty" doc:"The triggers that the agent made for itself, up to 500."`
}

// Resolved is what an agent gets from its definition and from Settings together.
type Resolved struct {
	Agent      AgentID            `json:"agent" doc:"The agent's ID."`
	Principal  *Ref               `json:"principal,omitempty" doc:"Whom it works for."`
	Policy     []Policy           `json:"policy" doc:"The policies that apply to it, stacked."`
	Policies   map[string]Policy  `json:"policies" doc:"The named policies."`
	Defaults   Defaults           `json:"defaults" doc:"What fills in for keys that a definition leaves out."`
	Servers    []ResolvedServer   `json:"servers" doc:"Its sources of tools."`
	Notify     []Named            `json:"notify" doc:"The targets that it may notify."`
	Channels   struct{}           `json:"-"` // ChannelWorkspaces has taken its place
	Workspaces map[AgentID]string `json:"workspaces" doc:"The agents whose files it may read or write."`
	Template   *TemplateRef       `json:"template,omitempty" doc:"The version of its template that it gets now."`
	Definition *Definition        `json:"definition,omitempty" doc:"Its definition with the template and vars applied, if it has either."`

	ChannelWorkspaces map[string]string `json:"channels" doc:"The workspace's ID for each channel that it is on offer in."`
}

// ResolvedServer is a source of tools, with those that the agent gets from it.
type ResolvedServer struct {
	Name   string   `json:"name" doc:"The name that tool patterns use."`
	Server string   `json:"server" doc:"The server behind that name."`
	Tools  []string `json:"tools" doc:"The tools that the agent gets from it."`
}
