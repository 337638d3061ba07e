package modeltest

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/runtime/model"
)

// CheckOutcome fails the test unless a call kept the promises of model.Provider.
func CheckOutcome(t testing.TB, deltas []model.Delta, resp model.Response, err error) {
	t.Helper()
	streamed, stored := map[model.PartKind]string{}, map[model.PartKind]string{}
	for _, delta := range deltas {
		if delta.Text == "" || !utf8.ValidString(delta.Text) {
			t.Errorf("a delta of %.80q", delta.Text)
		}
		streamed[delta.Kind] += delta.Text
	}
	if err != nil {
		return
	}
	for _, part := range resp.Parts {
		stored[part.Kind] += part.Text
		if part.Kind != model.ToolCall {
			continue
		}
		_, err := model.CompactObject(string(part.Arguments))
		if err != nil || part.Name == "" || part.CallID != "" || part.Malformed != "" && string(part.Arguments) != "{}" {
			t.Errorf("a call to %q with %.80s, malformed %q: %v", part.Name, part.Arguments, part.Malformed, err)
		}
	}
	for _, kind := range []model.PartKind{model.Text, model.Reasoning} {
		if streamed[kind] != stored[kind] {
			t.Errorf("streamed the %s %.80q, and returned %.80q", kind, streamed[kind], stored[kind])
		}
	}
	if u := resp.Usage; min(u.Output, u.CacheRead, u.CacheWrite) < 0 || u.CacheRead+u.CacheWrite > u.Input {
		t.Errorf("a usage of %+v", u)
	}
	if data, err := json.Marshal(resp.Parts); err != nil || !utf8.Valid(data) || json.Unmarshal(data, new([]model.Part)) != nil {
		t.Errorf("the parts cannot be stored: %v", err)
	}
}
