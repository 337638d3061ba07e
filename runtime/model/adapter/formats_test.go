package adapter_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// An endpoint keeps its name when its api changes, as openai's does from Chat Completions to Responses.
func TestAHistoryOutlivesItsEndpointsFormat(t *testing.T) {
	sealed := modeltest.Reply{
		Reasoning: "private", Text: "on it", Sealed: true, Calls: []modeltest.Call{{Name: "a"}, {Name: "b"}},
	}
	eachAPI(t, func(t *testing.T, before modeltest.API) {
		eachAPI(t, func(t *testing.T, after modeltest.API) {
			if before == after {
				return
			}
			old := newRig(t, before, modeltest.Script(sealed))
			old.answer()
			old.add(result("c1", "one"), result("c2", "two"))

			r := newRig(t, after, modeltest.Script(modeltest.Reply{Text: "done"}))
			r.req.Endpoint.Name, r.req.Messages = old.req.Endpoint.Name, old.req.Messages
			r.answer()
			got := r.Await(1)
			if len(got.Results()) != 2 || got.Messages[1].Text != "on it" ||
				strings.Contains(string(got.Body), "private") {
				t.Errorf("sent %s", got.Body)
			}
		})
	})
}
