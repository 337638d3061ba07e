package capability_test

import (
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/fsm/capability"
)

type part struct {
	Mode    string            `json:"mode,omitempty" level:"2,wait,pause"`
	Headers map[string]string `json:"headers" level:"2"`
}

type document struct {
	part
	Name  string          `json:"name"`
	Limit *int            `json:"limit" level:"2"`
	List  []*part         `json:"list"`
	Named map[string]part `json:"named"`
}

func TestAboveNamesEachFieldThatNeedsMore(t *testing.T) {
	released := document{Name: "n", part: part{Mode: "fail", Headers: map[string]string{}}, List: []*part{nil, {}}}
	if uses := capability.Above(capability.Level1, released); len(uses) > 0 {
		t.Errorf("a document with nothing new uses %v", uses)
	}

	newer := &document{
		part: part{Mode: "pause"}, Limit: new(0), List: []*part{{}, {Mode: "wait"}},
		Named: map[string]part{"x": {Headers: map[string]string{"a": "b"}}},
	}
	var want []capability.Use
	for _, path := range []string{"limit", "list[1].mode", "mode", "named.x.headers"} {
		want = append(want, capability.Use{Path: path, Level: capability.Level2})
	}
	if uses := capability.Above(capability.Level1, newer); !slices.Equal(uses, want) {
		t.Errorf("got %v, want %v", uses, want)
	}
	if uses := capability.Above(capability.Level2, newer); len(uses) > 0 {
		t.Errorf("level 2 lacks %v", uses)
	}
}
