package adapter_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestToolLoopReturnsOpaqueDataUnchanged(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, reply := range []modeltest.Reply{{Reasoning: "a <b> é \"c\"", Sealed: true}, {Sealed: true}, {Reasoning: "just plain"}} {
			reply.Text = "on it"
			reply.Usage = model.Usage{Input: 100, Output: 7, CacheRead: 60, CacheWrite: 30}
			if api == modeltest.Gemini {
				reply.Usage.CacheWrite = 0 // it has no such count
			}
			reply.Calls = []modeltest.Call{{Name: "add", Arguments: `{"n":9007199254740993}`}, {Name: "now"}}
			r := newRig(t, api, modeltest.Script(reply, modeltest.Reply{Text: "done"}))
			r.req.Instructions = "Be brief."
			r.req.Tools = []model.Tool{{Name: "add", Schema: json.RawMessage(`{"type":"object"}`)}, {Name: "now"}}

			resp := r.answer()
			if textOf(resp, model.Text) != "on it" || textOf(resp, model.Reasoning) != reply.Reasoning || resp.Usage != reply.Usage || resp.BilledMicroUSD != nil {
				t.Errorf("got %+v", resp)
			}
			failed := result("c2", "no clock")
			failed.Parts[0].Failed = true
			r.add(failed, result("c1", ""))
			r.answer() // the fake checks the signatures

			got := r.Await(2)
			want := []modeltest.Message{
				{Role: model.User, Text: "hi"},
				{Role: model.Assistant, Text: "on it", Reasoning: reply.Reasoning, Calls: []modeltest.Call{
					{ID: "fake_1_0", Name: "add", Arguments: `{"n":9007199254740993}`}, {ID: "fake_1_1", Name: "now", Arguments: "{}"},
				}},
				{Role: model.ToolRole, CallID: "fake_1_0", Text: "(no output)"},
				{Role: model.ToolRole, CallID: "fake_1_1", Text: "no clock", Failed: true},
			}
			if api == modeltest.Gemini {
				want[1].Reasoning = "" // only signatures go back
			}
			if !reflect.DeepEqual(got.Messages, want) || got.Instructions != "Be brief." || len(got.Tools) != 2 || len(got.Results()) != 2 {
				t.Errorf("sent %+v", got.Messages)
			}
		}
	})
}

func TestAnotherEndpointGetsNoOpaqueData(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Script(modeltest.Reply{Reasoning: "private", Sealed: true, Calls: []modeltest.Call{{Name: "now"}}}))
		r.answer()
		r.add(result("c1", "noon"))
		r.req.Endpoint.Name = "other"
		r.answer()
		got := r.Await(2)
		body := strings.ReplaceAll(string(got.Body), `"thoughtSignature":"skip_thought_signature_validator"`, "")
		for _, leak := range []string{"private", "ignature", "redacted", "encrypted", "fake_1_0"} {
			if strings.Contains(body, leak) {
				t.Errorf("sent %q in %s", leak, got.Body)
			}
		}
		if len(got.Tools) != 0 {
			t.Errorf("offered %v", got.Tools)
		}
	})
}

func TestRepeatedProviderIDsGiveWayToCallIDs(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{{ID: "call_0", Name: "now"}}}))
		for _, id := range []string{"c1", "c2", "c3"} {
			r.answer()
			r.add(result(id, "noon"))
		}
		want := []string{"call_0", "c1", "c2"}
		if api == modeltest.Gemini {
			want = []string{"call_0", "unnamed_1_0", "unnamed_3_0"} // it pairs by order
		}
		once, twice := r.Await(2).Messages, r.Await(3).Messages
		if !slices.Equal([]string{once[2].CallID, twice[2].CallID, twice[4].CallID}, want) {
			t.Errorf("sent %+v, then %+v", once, twice)
		}
	})
}

func TestBadCallsAreNeverRepairedAndSpoilNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{
			{Name: "refund", Arguments: `{"amount": 10`}, {Name: "refund", Arguments: `[1]`}, {Name: ""}, {Name: "made up.name"},
		}}))
		for i, call := range callsOf(r.answer()) {
			if (call.Malformed != "") != (i < 3) {
				t.Errorf("call %d: malformed %q", i, call.Malformed)
			}
			r.add(result(call.CallID, "error"))
		}
		r.answer()
		if sent := r.Await(2).Messages[1].Calls; len(sent) != 4 || sent[0].Arguments != "{}" || sent[3].Name != "made_up_name" {
			t.Errorf("sent %+v", sent)
		}
	})
}

// Whatever cancels and changes of model leave behind, the strict fake accepts it.
func TestEveryHistoryIsAccepted(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo)
		rapid.Check(t, func(rt *rapid.T) {
			history, calls := drawHistory(rt, string(api))
			r.req.Messages = history
			if _, err := r.stream(t.Context()); err != nil {
				rt.Fatal(err)
			}
			requests := r.Requests()
			var results []string
			for _, message := range requests[len(requests)-1].Messages {
				if message.Role == model.ToolRole {
					results = append(results, message.Text)
				}
			}
			if !slices.Equal(results, calls) {
				rt.Fatalf("sent the results %q for the calls %q", results, calls)
			}
		})
	})
}

func drawHistory(t *rapid.T, endpoint string) (history []model.Message, calls []string) {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	for range rapid.IntRange(1, 5).Draw(t, "turns") {
		history = append(history, user(pick("hi", " ", "")))
		for range rapid.IntRange(0, 2).Draw(t, "answers") {
			answer := model.Message{Role: model.Assistant, Origin: pick(endpoint, "other")}
			var results []model.Message
			for range rapid.IntRange(0, 4).Draw(t, "parts") {
				part := model.Part{Kind: model.PartKind(pick("text", "reasoning")), Text: pick("words", "\n", "")}
				if rapid.Bool().Draw(t, "call") {
					part = model.NewCall("now", "")
					part.CallID, part.ProviderID = fmt.Sprint("c", len(calls)), pick("", "call_0", "c1", fmt.Sprint("p", len(calls)))
					calls, results = append(calls, part.CallID), append(results, result(part.CallID, part.CallID))
				}
				answer.Parts = append(answer.Parts, part)
			}
			history = append(append(history, answer), rapid.Permutation(results).Draw(t, "results")...)
		}
	}
	return history, calls
}
