package echo

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

func user(text string) model.Message {
	return model.Message{Role: model.User, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}

func result(call, text string) model.Message {
	return model.Message{Role: model.ToolRole, Parts: []model.Part{{Kind: model.ToolResult, CallID: call, Text: text}}}
}

func ask(t *testing.T, history ...model.Message) (parts []model.Part, deltas []string) {
	t.Helper()
	resp, err := Provider{}.Stream(t.Context(), model.Request{Messages: history}, func(d model.Delta) { deltas = append(deltas, d.Text) })
	if err != nil || resp.Usage.Input == 0 || resp.Usage.Output == 0 || resp.BilledMicroUSD == nil || *resp.BilledMicroUSD != 0 {
		t.Fatalf("got %+v, %v", resp, err)
	}
	return resp.Parts, deltas
}

func TestAnswersWithTheLastMessage(t *testing.T) {
	for _, text := range []string{"héllo there", "/slow x\ntwo words", "/slow -1\na b", "/call", "say /call add {}"} {
		cancelled := model.Message{Role: model.Assistant, Parts: []model.Part{{Kind: model.Text, Text: "h"}}}
		parts, deltas := ask(t, user("/call old {}"), user(text), cancelled)
		if len(parts) != 1 || parts[0].Text != text || !slices.Equal(deltas, []string{text}) {
			t.Errorf("%q gave %+v in deltas %q", text, parts, deltas)
		}
	}
}

func TestCallsThenAnswersInCallOrder(t *testing.T) {
	prompt := user("please\n/call add {\"a\": 1}\r\n  /call now\n/call add {oops")
	calls, deltas := ask(t, prompt)
	if len(calls) != 3 || len(deltas) != 0 ||
		calls[0].Name != "add" || string(calls[0].Arguments) != `{"a":1}` ||
		calls[1].Name != "now" || calls[1].Malformed != "" || calls[2].Malformed == "" {
		t.Fatalf("got %+v in deltas %q", calls, deltas)
	}
	calls[0].CallID, calls[1].CallID, calls[2].CallID = "a", "b", "c"
	parts, _ := ask(t, prompt, model.Message{Role: model.Assistant, Parts: calls}, result("c", "3"), result("a", "1"), result("b", "2"))
	if len(parts) != 1 || parts[0].Text != "1\n2\n3" {
		t.Errorf("got %+v", parts)
	}
}

func TestSlowStreamsWordByWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, deltas := ask(t, user(" /slow 50\nún  dos\n"))
		if !slices.Equal(deltas, []string{" /slow ", "50\n", "ún  ", "dos\n"}) || time.Since(start) != 150*time.Millisecond {
			t.Errorf("got %q in %v", deltas, time.Since(start))
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := Provider{}.Stream(ctx, model.Request{Messages: []model.Message{user("/slow 50")}}, func(model.Delta) { cancel() })
		if !errors.Is(err, context.Canceled) {
			t.Errorf("after a cancel got %v", err)
		}
	})
}
