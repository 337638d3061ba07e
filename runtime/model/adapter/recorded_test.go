package adapter_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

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
			resp := newRig(t, want.API, modeltest.Script(modeltest.Reply{Raw: string(read(t, name))})).answer()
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
			if strings.Contains(name, "thinking.1") && textOf(resp, "reasoning") == "" {
				t.Error("the reasoning is missing")
			}
			if billed := strings.Contains(name, "openrouter") || strings.Contains(name, "xai"); billed != (resp.BilledMicroUSD != nil) {
				t.Errorf("a reported cost: %v, want %v", !billed, billed)
			}
		})
	}
}
