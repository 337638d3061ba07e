package adapter_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestRecordedStreams(t *testing.T) {
	dir := os.Getenv("WARDRIK_RECORDED_STREAMS")
	if dir == "" {
		t.Skip("WARDRIK_RECORDED_STREAMS is not set")
	}
	read := func(t *testing.T, name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	type call struct {
		Name      string
		Arguments any
	}
	type outcome struct {
		API    modeltest.API
		Text   string
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
		Calls  []call
	}
	var expected map[string]outcome
	if err := json.Unmarshal(read(t, "expected.json"), &expected); err != nil || len(expected) == 0 {
		t.Fatalf("read %d expectations: %v", len(expected), err)
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			stream := string(read(t, name))
			r := newRig(t, want.API, modeltest.Script(modeltest.Reply{Raw: stream}, modeltest.Reply{Text: "ok"}))
			resp := r.answer()
			got := outcome{want.API, textOf(resp, "text"), resp.Usage.Input, resp.Usage.Output, []call{}}
			for _, part := range callsOf(resp) {
				c := call{Name: part.Name}
				if err := json.Unmarshal(part.Arguments, &c.Arguments); err != nil || part.Malformed != "" {
					t.Errorf("%s is malformed: %s %v", part.Name, part.Malformed, err)
				}
				got.Calls = append(got.Calls, c)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
			// Gemini's recordings have signatures, and no thoughts.
			if strings.Contains(name, "thinking.1") && want.API != modeltest.Gemini && textOf(resp, "reasoning") == "" {
				t.Error("the reasoning is missing")
			}
			if want.API != modeltest.Anthropic { // that fake takes only its own signatures
				checkSentBack(t, r, resp, stream)
			}
			if billed := strings.Contains(name, "openrouter") || strings.Contains(name, "xai"); billed != (resp.BilledMicroUSD != nil) {
				t.Errorf("a reported cost: %v, want %v", !billed, billed)
			}
		})
	}
}

// sealed finds signatures and encrypted reasoning. That of an item which has only begun is not the final one.
var sealed = regexp.MustCompile(`(?:"thoughtSignature": |output_item.done".*"encrypted_content":)("[^"]+")`)

// checkSentBack continues the conversation, and wants the stream's opaque data in the next request.
func checkSentBack(t *testing.T, r *rig, resp model.Response, stream string) {
	t.Helper()
	for _, call := range callsOf(resp) {
		r.add(result(call.CallID, "done"))
	}
	r.add(user("go on"))
	r.answer()
	for _, match := range sealed.FindAllStringSubmatch(stream, -1) {
		if !strings.Contains(string(r.Await(2).Body), match[1]) {
			t.Errorf("%.40s did not go back", match[1])
		}
	}
}
