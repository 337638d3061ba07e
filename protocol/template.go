package protocol

import (
	"strings"
	"time"
)

// TemplateID names a template: its org, or deployment, and then its name, as in acme/triage.
type TemplateID string

// Validate returns an InvalidRequest if id cannot name a template.
func (id TemplateID) Validate() error {
	if err := ValidateName("template", string(id)); err != nil {
		return err
	}
	owner, name, _ := strings.Cut(string(id), "/")
	unusable := func(segment string) bool {
		return segment == "" || segment == "." || segment == ".." || segment[0] == '@' ||
			strings.ContainsAny(segment, "*/")
	}
	if unusable(owner) || unusable(name) {
		return Errorf(InvalidRequest, "template: %q must be an org and a name, such as acme/triage", string(id))
	}
	return nil
}

// Owner is the org whose agents the template serves, or Deployment for the agents outside any org.
func (id TemplateID) Owner() string {
	owner, _, _ := strings.Cut(string(id), "/")
	return owner
}

// Name is what follows the owner.
func (id TemplateID) Name() string {
	_, name, _ := strings.Cut(string(id), "/")
	return name
}

// Resource is the name that a token's patterns are matched against.
func (id TemplateID) Resource() string { return id.Owner() + "/template/" + id.Name() }

// TemplateRef is one version of a template.
type TemplateRef struct {
	ID      TemplateID `json:"id" doc:"The template's ID."`
	Version int        `json:"version" doc:"The version."`
}

// Saved says who saved one version of a document, and when.
type Saved struct {
	Version int       `json:"version" doc:"Its number, from 1."`
	By      *Ref      `json:"by,omitempty" doc:"Who saved it, unless that was before versions were kept."`
	At      time.Time `json:"at,omitzero" doc:"When it was saved, likewise."`
}

// DefinitionVersion is an agent's definition as it once was, or is.
type DefinitionVersion struct {
	Saved
	Definition Definition `json:"definition" doc:"The definition."`
}

// SettingsVersion is Settings as they once were, or are.
type SettingsVersion struct {
	Saved
	Settings Settings `json:"settings" doc:"The document."`
}

// Rollout gives a version of a template to some or all of its agents.
type Rollout struct {
	Version int      `json:"version" doc:"The version."`
	Percent *float64 `json:"percent,omitempty" doc:"The share of the agents that get it. 100, the default, makes it live."`
}

// TemplateSummary is a template at a glance.
type TemplateSummary struct {
	ID      TemplateID `json:"id" doc:"The template's ID."`
	Latest  int        `json:"latest" doc:"Its newest version."`
	Live    int        `json:"live" doc:"The version that agents get, or 0 while it has only drafts."`
	Rollout *Rollout   `json:"rollout,omitempty" doc:"The version that a share of the agents get instead."`
	Agents  int64      `json:"agents" doc:"How many agents use it."`
}

// Templates is a page of templates.
type Templates struct {
	Templates []TemplateSummary `json:"templates" doc:"The templates, in the order of their IDs."`
	Next      *string           `json:"next" doc:"The after of the next page, or null at the end."`
}

// Template is a template, with one of its versions.
type Template struct {
	TemplateSummary
	Version    int           `json:"version" doc:"The version that is shown."`
	Definition Definition    `json:"definition" doc:"That version's definition."`
	Versions   []Saved       `json:"versions" doc:"The versions that are kept, oldest first."`
	WasLive    []int         `json:"was_live,omitempty" doc:"The versions that a rollback can go to, last live first."`
	Comparison []VersionRuns `json:"comparison,omitempty" doc:"During a rollout: the live version, then the other."`

	MissingVars map[string]int64 `json:"missing_vars,omitempty" doc:"For each var that this version needs and some agents lack, how many do."`
}

// VersionRuns sums the runs of one version of a template that have ended since a rollout began.
type VersionRuns struct {
	Version    int     `json:"version" doc:"The version."`
	Runs       int64   `json:"runs" doc:"The runs that ended."`
	Failed     int64   `json:"failed" doc:"How many of them failed."`
	Tokens     int64   `json:"tokens" doc:"The tokens that they used."`
	USD        float64 `json:"usd" doc:"What they cost in US dollars."`
	DurationMS int64   `json:"duration_ms" doc:"The milliseconds that they took, all together."`
}
