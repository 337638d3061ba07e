package adapter_test

import (
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestACutThatTheServerHidesRunsNoCall(t *testing.T) {
	reply := modeltest.Reply{Calls: []modeltest.Call{{Name: "f", Arguments: "{}"}}, Usage: model.Usage{Input: 5, Output: 10}}
	for maxTokens, want := range map[int]model.Finish{10: model.FinishLength, 11: model.FinishToolCalls} {
		r := newRig(t, modeltest.OpenAI, modeltest.Script(reply))
		r.req.Options.MaxTokens = maxTokens
		if resp := r.answer(); resp.Finish != want || (callsOf(resp)[0].Malformed != "") != (want == model.FinishLength) {
			t.Errorf("with %d tokens: got %+v", maxTokens, resp)
		}
	}
}
