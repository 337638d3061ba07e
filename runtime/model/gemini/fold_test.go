package gemini

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func foldText(t *testing.T, stream string) (model.Response, error) {
	var deltas []model.Delta
	answer := &adapter.Answer{OnDelta: func(d model.Delta) { deltas = append(deltas, d) }}
	resp, err := answer.Response(fold(adapter.NewEvents(strings.NewReader(stream)), "m", answer))
	modeltest.CheckOutcome(t, deltas, resp, err)
	return resp, err
}

func frame(fields string) string { return "data: {" + fields + "}\r\n\r\n" }

func piece(fields string) string {
	return frame(`"candidates":[{"content":{"parts":[{` + fields + `}]}}]`)
}

func finish(reason string) string { return frame(`"candidates":[{"finishReason":"` + reason + `"}]`) }

var (
	stop  = finish("STOP")
	hi    = piece(`"text":"hi"`)
	aCall = piece(`"functionCall":{"name":"f","args":{"n":1}}`)
)

// Each want lists the parts (text, or a call with ! if it is malformed) and the finish, or is an error.
var streams = map[string]struct{ stream, want string }{
	"thoughts and text":     {piece(`"text":"hm","thought":true`) + hi + hi + stop, "hm hihi stop"},
	"the same call twice":   {aCall + aCall + stop, `f{"n":1} f{"n":1} tool_calls`},
	"no arguments":          {piece(`"functionCall":{"name":"f"}`) + stop, "f{} tool_calls"},
	"an image":              {piece(`"inlineData":{"data":"AA=="}`) + hi + stop, "hi stop"},
	"cut in the text":       {hi + finish("MAX_TOKENS"), "hi length"},
	"a recitation":          {hi + finish("RECITATION"), "hi refused"},
	"a call, then a filter": {aCall + finish("SAFETY"), "refused to answer"},
	"a blocked prompt":      {frame(`"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}`), "refused to answer"},
	"a malformed call":      {aCall + finish("MALFORMED_FUNCTION_CALL"), "failed while answering"},
	"a reason of tomorrow":  {hi + finish("SOMETHING_NEW"), "failed while answering"},
	"an error":              {hi + frame(`"error":{"code":503,"message":"overloaded"}`), "failed while answering"},
	"no finish reason":      {aCall, "ended its stream before the answer was complete"},
}

func TestFold(t *testing.T) {
	for name, tc := range streams {
		if got := modeltest.Describe(foldText(t, tc.stream)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestUsageHasThoughtsAndOutlastsAFailure(t *testing.T) {
	early := frame(`"usageMetadata":{"promptTokenCount":8,"cachedContentTokenCount":5,"candidatesTokenCount":1}`)
	late := frame(`"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":4,"thoughtsTokenCount":20}`)
	for _, stream := range []string{early + hi + stop + late, early + late + finish("MALFORMED_FUNCTION_CALL")} {
		if resp, _ := foldText(t, stream); resp.Usage != (model.Usage{Input: 9, Output: 24, CacheRead: 5}) {
			t.Errorf("got %+v", resp.Usage)
		}
	}
}

func sentBack(modelID string, parts []model.Part) []content {
	history := []model.Message{{Role: model.User}, {Role: model.Assistant, Parts: parts}, {Role: model.User}}
	return contents(model.Request{Model: modelID, Messages: history})
}

func TestSignaturesGoBackWhereTheyCame(t *testing.T) {
	const call = `{"functionCall":{"name":"f","args":{"n":1}}`
	signedCall := piece(`"functionCall":{"name":"f","args":{"n":1}},"thoughtSignature":"S"`)
	for name, tc := range map[string]struct{ stream, reader, want string }{
		"on the first call": {
			hi + signedCall + aCall, "m", `{"text":"hi"},` + call + `,"thoughtSignature":"S"},` + call + `}`,
		},
		"after the text": {
			hi + hi + piece(`"text":"","thoughtSignature":"S"`), "m", `{"text":"hihi","thoughtSignature":"S"}`,
		},
		"on a thought": {
			piece(`"text":"hm","thought":true,"thoughtSignature":"S"`) + hi, "m",
			`{"text":"hm","thought":true,"thoughtSignature":"S"},{"text":"hi"}`,
		},
		"to another model": {
			signedCall + aCall, "gemini-3.8-flash", call + `,"thoughtSignature":"` + unsigned + `"},` + call + `}`,
		},
		"to an old model": {signedCall, "gemini-2.5-flash", call + `}`},
	} {
		resp, err := foldText(t, tc.stream+stop)
		if got, _ := json.Marshal(sentBack(tc.reader, resp.Parts)[1].Parts); err != nil ||
			string(got) != "["+tc.want+"]" {
			t.Errorf("%s: sent %s, %v", name, got, err)
		}
	}
}

func FuzzFold(f *testing.F) {
	for _, tc := range streams {
		f.Add(tc.stream)
	}
	f.Add(piece(`"functionCall":{"name":"f","id":"a"},"thoughtSignature":"S"`) + stop)
	f.Fuzz(func(t *testing.T, stream string) {
		resp, err := foldText(t, stream)
		if err != nil {
			return
		}
		sent := sentBack("m", resp.Parts)
		if _, err := json.Marshal(sent); err != nil {
			t.Errorf("the answer cannot be sent back: %v", err)
		}
		for _, turn := range sent {
			if len(turn.Parts) == 0 {
				t.Errorf("an empty turn in %+v", sent)
			}
		}
	})
}
