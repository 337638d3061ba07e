// Package settings checks the cluster's Settings document and reads what follows
// from it. It does no I/O: secrets come from a function that the caller gives.
//
// It is internal to Wardrik and may change in any release.
package settings

import (
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

const defaultRetentionDays = 30

// SplitModel splits endpoint:name at its first colon. Neither half may be empty.
func SplitModel(model string) (endpoint, name string, ok bool) {
	endpoint, name, _ = strings.Cut(model, ":")
	return endpoint, name, endpoint != "" && name != ""
}

// The wire formats that an endpoint may speak.
const (
	APIOpenAI    = "openai" // Chat Completions
	APIResponses = "openai-responses"
	APIAnthropic = "anthropic"
	APIGemini    = "gemini"
)

// Builtin reports whether an endpoint is one that exists without Settings naming it.
// The name google was once free, so an endpoint in Settings may still take it.
func Builtin(s protocol.Settings, endpoint string) bool {
	if _, named := s.Endpoints[endpoint]; endpoint == "google" {
		return !named
	}
	return endpoint == "anthropic" || endpoint == "openai" || endpoint == "test"
}

// Imposed returns the policies that Settings imposes on an agent, with names
// resolved. A name that Check would refuse stays, so that compiling fails and
// the agent does not run unguarded.
func Imposed(s protocol.Settings, agent protocol.AgentID) []protocol.Policy {
	var policies []protocol.Policy
	for _, imposed := range s.Imposed {
		if !access.Permits(imposed.Resources, agent) {
			continue
		}
		p := imposed.Policy
		if named, ok := s.Policies[p.Name]; ok && p.Name != "" {
			p = named
		}
		policies = append(policies, p)
	}
	return policies
}

// Retention returns how long events are kept.
func Retention(s protocol.Settings) time.Duration {
	days := float64(defaultRetentionDays)
	if s.RetentionDays != nil {
		days = *s.RetentionDays
	}
	return protocol.Seconds(days * 24 * 3600).Duration()
}
