package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestAnInterruptSaysWhoAsksAndForWhom(t *testing.T) {
	var out strings.Builder
	describeInterrupt(func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }, protocol.Interrupt{
		Agent: "acme/billing", Conversation: "call_1",
		Chain: []protocol.Parent{{Agent: "acme/front"}, {Agent: "acme/triage"}},
	})
	for _, want := range []string{"Asked by acme/billing -c call_1", "For acme/front > acme/triage"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in %q", want, out.String())
		}
	}
}
