package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	agentsPrefix = "/v1/agents/"
	hooksPrefix  = "/v1/hooks/"
)

// routeWords are the segments that end an agent's ID in a path: /v1/agents/acme/runs is the runs of the agent acme,
// and /v1/agents/acme/memory is the agent acme/memory. The list is frozen, because a new word would take over every
// agent of that name. A new route goes under one of these words, or outside /v1/agents.
var routeWords = []string{
	"calls", "cancel", "conversation", "conversations", "decisions", "definition", "events", "export", "files", "fork",
	"interrupts", "messages", "move", "reply", "resolved", "runs", "runtime", "spawn", "stop", "timeline", "triggers",
	"usage",
}

func isRouteWord(segment string) bool { return slices.Contains(routeWords, segment) }

// foldAgent encodes the slashes of the agent ID in path, so that the router sees the ID as one segment.
func foldAgent(method, path string) string {
	if rest, ok := strings.CutPrefix(path, agentsPrefix); ok {
		return agentsPrefix + joinSegments(rest, countAgentSegments(method, strings.Split(rest, "/")))
	}
	if rest, ok := strings.CutPrefix(path, hooksPrefix); ok {
		allButTrigger := strings.Count(rest, "/")
		return hooksPrefix + joinSegments(rest, allButTrigger)
	}
	return path
}

// joinSegments makes one segment of the first n in path.
func joinSegments(path string, n int) string {
	return strings.Replace(path, "/", "%2F", max(n-1, 0))
}

// countAgentSegments returns how many leading segments to take as the agent's ID. Where the path is wrong, it
// chooses between "bad ID" and "no such route" by what the caller most likely meant.
func countAgentSegments(method string, segments []string) int {
	id, n := readAgentID(segments)
	if next := slices.IndexFunc(segments[n:], isRouteWord); next >= 0 {
		return n + next // anything more before the route makes an ID that will be refused
	}
	if method == http.MethodPut || protocol.AgentID(id).Validate() != nil {
		return len(segments) // a definition under a bad ID, or a bad ID anyway
	}
	return n // what follows, if anything, is a misspelt route
}

// readAgentID returns the ID that the segments begin with, and how many of them it takes.
func readAgentID(segments []string) (id string, n int) {
	id, n = unescape(segments[0]), 1
	for n < len(segments) && continuesID(id, segments[n]) {
		id += "/" + unescape(segments[n])
		n++
		if len(id) > protocol.MaxIDBytes {
			break
		}
	}
	return id, n
}

// continuesID reports whether segment is a further part of id.
func continuesID(id, segment string) bool {
	_, afterOrg, _ := strings.Cut(id, "/")
	switch {
	case afterOrg == "": // acme, which is a whole ID only if a route follows
		return !isRouteWord(segment)
	case strings.HasPrefix(afterOrg, "@") && !strings.Contains(afterOrg, "/"): // acme/@maria, whose agent is next
		return true
	default: // acme/triage or acme/@maria/notes
		return false
	}
}

// unescape decodes part of a path that net/http has already found well formed.
func unescape(segment string) string {
	decoded, _ := url.PathUnescape(segment)
	return decoded
}
