package protocol

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAgentIDParts(t *testing.T) {
	for id, want := range map[AgentID][5]string{
		"agt_1":             {"deployment", "", "", "agt_1", "deployment/agent/agt_1"},
		"deployment":        {"deployment", "", "", "deployment", "deployment/agent/deployment"},
		"acme/triage":       {"acme", "acme", "", "triage", "acme/agent/triage"},
		"acme/@maria/notes": {"acme/@maria", "acme", "maria", "notes", "acme/@maria/agent/notes"},
		"café/a b%":         {"café", "café", "", "a b%", "café/agent/a b%"},
	} {
		if err := id.Validate(); err != nil {
			t.Errorf("%s: %v", id, err)
		}
		if got := [5]string{id.Owner(), id.Org(), id.User(), id.Name(), id.Resource()}; got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestBadAgentIDsSayWhy(t *testing.T) {
	for id, want := range map[string]string{
		"":                       "must not be empty",
		strings.Repeat("é", 128): "256 bytes",
		"a\xff":                  "UTF-8",
		"a\nb":                   "control character",
		"a\u0085":                "control character",
		"a*":                     `"*"`,
		"/a":                     "empty",
		"a/":                     "empty",
		"a/../b":                 `".."`,
		".":                      `"."`,
		"deployment/a":           "not an org",
		"acme/@maria":            "names a person",
		"acme/team/a":            "middle segment",
		"acme/@/a":               "middle segment",
		"acme/@maria/a/b":        "more than three",
	} {
		err := AgentID(id).Validate()
		if TypeOf(err) != InvalidRequest || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "agent: ") {
			t.Errorf("%q: got %v, want an invalid request with %q", id, err, want)
		}
	}
}

func TestTargetNamesItsBadConversation(t *testing.T) {
	if err := (Target{Agent: "a", Conversation: "any/thing *"}).Validate(); err != nil {
		t.Error(err)
	}
	if err := (Target{Agent: "a", Conversation: "a\x00"}).Validate(); err == nil || !strings.HasPrefix(err.Error(), "conversation: ") {
		t.Errorf("got %v", err)
	}
}

// A valid ID is safe in keys, paths and patterns, and its resource names it alone.
func FuzzAgentID(f *testing.F) {
	for _, seed := range []string{"agt_1", "acme/triage", "acme/@maria/notes", "a/../b", "deployment/a", "agent/agent", "a\x00", "@a/@b/@c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id := AgentID(text)
		if err := id.Validate(); err != nil {
			if TypeOf(err) != InvalidRequest || !utf8.ValidString(err.Error()) || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("unusable error %q", err)
			}
			return
		}
		if len(text) > MaxIDBytes || strings.ContainsAny(text, "*\x00") || path.Clean("/"+text) != "/"+text {
			t.Fatalf("accepted %q", text)
		}
		owner := strings.TrimSuffix(id.Resource(), "agent/"+id.Name())
		if back := strings.TrimPrefix(owner, Deployment+"/") + id.Name(); back != text {
			t.Fatalf("the resource %q of %q reads back as %q", id.Resource(), text, back)
		}
	})
}
