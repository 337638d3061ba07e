package replay

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/tool"
)

func TestToolsKeepTheNamesThatTheModelKnew(t *testing.T) {
	var p plan.Plan
	p.Models = make([]turn.Model, 1)
	schema := json.RawMessage(`{"type":"object"}`)
	p.Pin.Tools = []tool.Spec{
		{Name: "self/self_schedule", Schema: schema, Hints: tool.Hints{Traits: tool.Traits{ShortName: true}}},
		{Name: "workers/refund", Schema: schema},
	}
	w, err := newWorld(&p)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := w.plan.Tools.ForModel(), tool.NewSet(p.Pin.Tools).ForModel(); !reflect.DeepEqual(got, want) {
		t.Errorf("the replay offers %v, where the run offered %v", got, want)
	}
}
