package adapter

import (
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
)

func TestReferencesShareOneReadingOfTheSchema(t *testing.T) {
	const count = 500
	definitions := object{{"a/b", encode([]int{1, 2})}}
	for i := range count {
		definitions = append(definitions, member{fmt.Sprint("d", i), encode(i)})
	}
	r, next := newRewriter(object{{"$defs", definitions.raw()}}.raw(), Gemini), 0
	allocations := testing.AllocsPerRun(count-1, func() {
		if got := r.resolve(fmt.Sprint("#/$defs/d", next)); string(got) != fmt.Sprint(next) {
			t.Errorf("d%d is %s", next, got)
		}
		next++
	})
	if allocations > count/10 {
		t.Errorf("each reference made %v allocations", allocations)
	}
	for ref, want := range map[string]string{"#/$defs/a~1b/1": "2", "#/$defs/a~1b/2": "", "#/none/x": "", "other#/$defs/d1": ""} {
		if got := r.resolve(ref); string(got) != want {
			t.Errorf("%s is %s", ref, got)
		}
	}
}

func TestOpenAIItselfIsNeverOfferedTooManyTools(t *testing.T) {
	offered, leftOut := (&Conn{Maker: true}).Tools(model.Request{Tools: make([]model.Tool, 130)}, OpenAI)
	if len(offered) != 128 || len(leftOut) != 2 {
		t.Errorf("offered %d, and left out %d", len(offered), len(leftOut))
	}
}
