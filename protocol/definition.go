package protocol

import (
	"bytes"
	"encoding/json"
	"math"
	"time"
)

// Definition is everything that an agent is. A zero field takes its default.
type Definition struct {
	Model         string        `json:"model,omitempty"`
	Instructions  string        `json:"instructions,omitempty"`
	DisplayName   string        `json:"display_name,omitempty"`
	Description   string        `json:"description,omitempty"`
	Tools         []string      `json:"tools,omitempty"`
	Policy        *Policy       `json:"policy,omitempty"`
	Triggers      []Trigger     `json:"triggers,omitempty"`
	Timeout       *Seconds      `json:"timeout,omitempty"`
	IdleTimeout   *Limit        `json:"idle_timeout,omitempty"`
	MaxIterations *Limit        `json:"max_iterations,omitempty"`
	Retries       *Retries      `json:"retries,omitempty"`
	ModelOptions  *ModelOptions `json:"model_options,omitempty"`
	Compaction    *Compaction   `json:"compaction,omitempty"`
	Notify        *Notify       `json:"notify,omitempty"`
	Workspace     *Workspace    `json:"workspace,omitempty"`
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

const infinityJSON = `"infinity"`

// MarshalJSON implements json.Marshaler.
func (l Limit) MarshalJSON() ([]byte, error) {
	if l >= Infinity {
		return []byte(infinityJSON), nil
	}
	return json.Marshal(float64(l))
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Limit) UnmarshalJSON(data []byte) error {
	if string(data) == infinityJSON {
		*l = Infinity
		return nil
	}
	return json.Unmarshal(data, (*float64)(l))
}

// Retries says how a failed model call is tried again.
type Retries struct {
	Attempts    *int     `json:"attempts,omitempty"`
	MaxWait     *Seconds `json:"max_wait,omitempty"`
	OnExhausted string   `json:"on_exhausted,omitempty"`
}

// ModelOptions tune each model call.
type ModelOptions struct {
	Temperature       *float64 `json:"temperature,omitempty"`
	TopP              *float64 `json:"top_p,omitempty"`
	MaxTokens         *int     `json:"max_tokens,omitempty"`
	ReasoningEffort   string   `json:"reasoning_effort,omitempty"`
	StreamIdleTimeout *Seconds `json:"stream_idle_timeout,omitempty"`
}

// Compaction says when older history becomes a summary. With Off set, its JSON is false.
type Compaction struct {
	Off    bool     `json:"-"`
	At     *float64 `json:"at,omitempty"`
	Keep   *float64 `json:"keep,omitempty"`
	Window *int     `json:"window,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Compaction) MarshalJSON() ([]byte, error) {
	if c.Off {
		return []byte("false"), nil
	}
	type fields Compaction
	return json.Marshal(fields(c))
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
	To Names    `json:"to"`
	On []string `json:"on,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (n Notify) MarshalJSON() ([]byte, error) {
	if n.On == nil {
		return json.Marshal(n.To)
	}
	type fields Notify
	return json.Marshal(fields(n))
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
	Shared map[string]Mount `json:"shared,omitempty"`
}

// Mount is another agent's files. Mode is read or write.
type Mount struct {
	Agent AgentID `json:"agent"`
	Mode  string  `json:"mode,omitempty"`
}

// Trigger starts turns by the clock or from a webhook. It has one of Every, At and Webhook.
type Trigger struct {
	Name     string   `json:"name,omitempty"`
	Prompt   string   `json:"prompt"`
	Every    string   `json:"every,omitempty"`
	At       string   `json:"at,omitempty"`
	Webhook  *Webhook `json:"webhook,omitempty"`
	Timezone string   `json:"timezone,omitempty"`
	Overlap  string   `json:"overlap,omitempty"`
	Missed   string   `json:"missed,omitempty"`
	Jitter   Seconds  `json:"jitter,omitempty"`
	AskIn    string   `json:"ask_in,omitempty"`
	RunAs    string   `json:"run_as,omitempty"`
}

// Webhook says how a trigger's deliveries prove themselves.
type Webhook struct {
	Secret string   `json:"secret"`
	Verify string   `json:"verify,omitempty"`
	Events []string `json:"events,omitempty"`
}

// DefinitionView is an agent's definition as stored, with the tool patterns that match nothing now.
type DefinitionView struct {
	Definition Definition           `json:"definition"`
	Missing    []string             `json:"missing"`
	NextRuns   map[string]time.Time `json:"next_runs,omitempty"`
}

// Resolved is what an agent gets from its definition and from Settings together.
type Resolved struct {
	Agent      AgentID            `json:"agent"`
	Principal  *Ref               `json:"principal,omitempty"`
	Policy     []Policy           `json:"policy"`
	Policies   map[string]Policy  `json:"policies"`
	Defaults   Defaults           `json:"defaults"`
	Servers    []ResolvedServer   `json:"servers"`
	Notify     []Named            `json:"notify"`
	Channels   struct{}           `json:"channels"`
	Workspaces map[AgentID]string `json:"workspaces"`
}

// ResolvedServer is a source of tools, with those that the agent gets from it.
type ResolvedServer struct {
	Name   string   `json:"name"`
	Server string   `json:"server"`
	Tools  []string `json:"tools"`
}
