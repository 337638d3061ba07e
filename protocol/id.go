package protocol

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Deployment is the owner of agents outside any org, the principal of root
// tokens, and the resource that stands for the cluster itself.
const Deployment = "deployment"

// AgentID names an agent: agt_1, acme/triage or acme/@maria/notes.
type AgentID string

// Validate returns an InvalidRequest if id cannot name an agent.
func (id AgentID) Validate() error {
	if err := ValidateName("agent", string(id)); err != nil {
		return err
	}
	if why := id.flaw(); why != "" {
		return Errorf(InvalidRequest, "agent: %q %s; an ID looks like agt_1, acme/triage or acme/@maria/notes", string(id), why)
	}
	return nil
}

func (id AgentID) flaw() string {
	segments := strings.Split(string(id), "/")
	for _, segment := range segments {
		if segment == "" || segment == "." || segment == ".." {
			return `has an empty, "." or ".." segment`
		}
	}
	isUser := func(segment string) bool { return strings.HasPrefix(segment, "@") }
	switch n := len(segments); {
	case strings.Contains(string(id), "*"):
		return `contains "*"`
	case n > 3:
		return "has more than three segments"
	case n > 1 && segments[0] == Deployment:
		return `is under "deployment", which is not an org`
	case n == 2 && isUser(segments[1]):
		return "names a person, not an agent"
	case n == 3 && (!isUser(segments[1]) || segments[1] == "@"):
		return "has a middle segment that is not @ and a name"
	}
	return ""
}

// Owner is the ID without its last segment, or Deployment.
func (id AgentID) Owner() string {
	if i := strings.LastIndexByte(string(id), '/'); i >= 0 {
		return string(id[:i])
	}
	return Deployment
}

// Org is the first of several segments, or "".
func (id AgentID) Org() string {
	if org, _, ok := strings.Cut(string(id), "/"); ok {
		return org
	}
	return ""
}

// User is the person whose agent this is, without the @, or "".
func (id AgentID) User() string {
	_, user, _ := strings.Cut(id.Owner(), "/@")
	return user
}

// Name is the last segment.
func (id AgentID) Name() string {
	return string(id[strings.LastIndexByte(string(id), '/')+1:])
}

// Resource is the name that a token's patterns are matched against.
func (id AgentID) Resource() string { return id.Owner() + "/agent/" + id.Name() }

// ValidateName returns an InvalidRequest that names field, unless name is 1 to
// MaxIDBytes of UTF-8 with no control character.
func ValidateName(field, name string) error {
	switch {
	case name == "":
		return Errorf(InvalidRequest, "%s: must not be empty", field)
	case len(name) > MaxIDBytes:
		return Errorf(InvalidRequest, "%s: is %d bytes long, and the limit is %d", field, len(name), MaxIDBytes)
	case !utf8.ValidString(name):
		return Errorf(InvalidRequest, "%s: must be valid UTF-8", field)
	case strings.ContainsFunc(name, unicode.IsControl):
		return Errorf(InvalidRequest, "%s: must not contain a control character", field)
	}
	return nil
}

// Target names one conversation of an agent. An empty Conversation is the main one.
type Target struct {
	Agent        AgentID `json:"agent" doc:"The agent's ID."`
	Conversation string  `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
}

// Validate returns an InvalidRequest if either name is unusable.
func (t Target) Validate() error {
	if err := t.Agent.Validate(); err != nil || t.Conversation == "" {
		return err
	}
	return ValidateName("conversation", t.Conversation)
}

// Ref points at something by its ID.
type Ref struct {
	ID string `json:"id" doc:"The ID."`
}

// Named points at something by its name.
type Named struct {
	Name string `json:"name" doc:"The name."`
}

// Cursor is a place in the event logs. It is opaque, URL-safe and good on any node.
type Cursor string
