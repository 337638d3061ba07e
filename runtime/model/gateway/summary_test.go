package gateway

import (
	"context"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

// wordy answers at length, whatever it is asked.
type wordy string

func (w wordy) Stream(context.Context, model.Request, func(model.Delta)) (model.Response, error) {
	return model.Response{Parts: []model.Part{{Kind: model.Text, Text: string(w)}}}, nil
}

func TestASummaryComesBackWholeAndEchoKeepsToItsShare(t *testing.T) {
	const window = 1000
	long := strings.Repeat("Many words. ", 400)
	g := Gateway{
		Store: rowstest.New(t).Store, Settings: new(config.Cache), Getenv: func(string) string { return "" },
		Providers: map[string]model.Provider{"anthropic": wordy(long)},
	}
	summarize := func(name string) string {
		call := Call{Agent: "acme/shop", Plan: new(plan.Plan), Model: name, Messages: []model.Message{userText(long)}}
		return turn.Publish(model.Message{Parts: g.Summarize(t.Context(), call, window).Response.Parts}).Text()
	}
	if got := summarize("anthropic:m"); got != long {
		t.Errorf("a summary of %d bytes came back as %d", len(long), len(got))
	}
	if got := summarize("test:echo"); got == "" || len(got) > turn.SummaryBytes(window) {
		t.Errorf("test:echo's summary is %d bytes, and its share is %d", len(got), turn.SummaryBytes(window))
	}
}
