package tool

import "strings"

// Traits say how the runtime treats a tool of one of its own sources. No worker or server can claim them.
// Their JSON is a stored format.
type Traits struct {
	// InStep means that a call takes effect in the step that records its result. Until
	// then it has not run, so it is never in doubt.
	InStep bool `json:"in_step,omitempty"`
	// Serial calls go one at a time, so that each sees what those before it wrote.
	Serial bool `json:"serial,omitempty"`
	// Harmless means that a policy does not count a call as a change, even if the tool is not read-only.
	Harmless bool `json:"harmless,omitempty"`
	// ShortName shows the tool to the model without the name of its source.
	ShortName bool `json:"short_name,omitempty"`
	// Delegates means that a call is posted to another conversation, and awaits that one's answer.
	Delegates bool `json:"delegates,omitempty"`
	// Dated means that a model needs to know the date to use the tool.
	Dated bool `json:"dated,omitempty"`
	// Builtin marks a tool of our own whose source has a name that a server may have too.
	Builtin bool `json:"builtin,omitempty"`
}

// The sources whose names no server may take. Pins and heads store no traits for their tools: the name says it all.
const (
	// Workers is the source of the tools that workers offer, as in workers/refund.
	Workers = "workers"
	// Files is the source of the tools over an agent's workspace.
	Files = "files"
)

// Reserved reports whether no server may have that name.
func Reserved(source string) bool { return source == Workers || source == Files }

// TraitsOf returns the traits of the tool with that real name and those stored hints.
func TraitsOf(name string, stored Hints) Traits {
	if strings.HasPrefix(name, Files+"/") {
		return Traits{InStep: true, Serial: true, Harmless: true, ShortName: true}
	}
	return stored.Traits
}

// Expand spells out a pattern that is written in short. Any other stays as it is.
func Expand(pattern string) string {
	if pattern == Files {
		return Files + "/*"
	}
	return pattern
}

// SourceOf is what stands before the slash in a tool's real name, or in a pattern.
func SourceOf(name string) string {
	source, _, _ := strings.Cut(name, "/")
	return source
}
