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
	agentPath    = agentsPrefix + "{agent}"
)

// routeWords returns the segments that can follow an agent's ID.
func routeWords(table []*operation) map[string]bool {
	words := map[string]bool{}
	for _, op := range table {
		for _, path := range op.paths() {
			if suffix, ok := strings.CutPrefix(path, agentPath+"/"); ok {
				word, _, _ := strings.Cut(suffix, "/")
				words[word] = true
			}
		}
	}
	return words
}

// escapedPath is the path as it was sent, in which %2F and / differ.
func escapedPath(u *url.URL) string {
	path := u.RawPath
	if path == "" {
		path = u.EscapedPath()
	}
	if !strings.HasPrefix(path, "/") { // a prefix that ends in a slash was stripped
		return "/" + path
	}
	return path
}

// foldAgent encodes the slashes of the agent ID in path, so that the router sees it as one segment.
func (s *server) foldAgent(method, path string) string {
	var prefix string
	var segments []string
	var n int
	if rest, ok := strings.CutPrefix(path, agentsPrefix); ok {
		prefix, segments = agentsPrefix, strings.Split(rest, "/")
		n = s.countAgentSegments(method, segments)
	} else if rest, ok := strings.CutPrefix(path, hooksPrefix); ok {
		prefix, segments = hooksPrefix, strings.Split(rest, "/")
		n = len(segments) - 1
	}
	if n < 2 {
		return path
	}
	return prefix + strings.Replace(path[len(prefix):], "/", "%2F", n-1)
}

// countAgentSegments returns how many leading segments are the agent's ID: all
// up to a route word. What follows a person is the agent's name, whatever it is.
func (s *server) countAgentSegments(method string, segments []string) int {
	id := unescape(segments[0])
	n := 1
	for ; n < len(segments); n++ {
		_, second, _ := strings.Cut(id, "/")
		person := strings.HasPrefix(second, "@") && !strings.Contains(second, "/")
		if !person && (second != "" || s.routeWords[segments[n]]) {
			break
		}
		if id += "/" + unescape(segments[n]); len(id) > protocol.MaxIDBytes {
			n++
			break
		}
	}
	// Whatever comes before the route is part of an ID that will be refused. With
	// no route after it, it is more likely a misspelt one.
	if extra := slices.IndexFunc(segments[n:], func(word string) bool { return s.routeWords[word] }); extra >= 0 {
		return n + extra
	}
	if method == http.MethodPut || protocol.AgentID(id).Validate() != nil {
		return len(segments)
	}
	return n
}

// unescape decodes part of a path that net/http has already found well formed.
func unescape(segment string) string {
	decoded, _ := url.PathUnescape(segment)
	return decoded
}
