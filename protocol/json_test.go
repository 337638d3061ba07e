package protocol

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

func TestDefinitionForms(t *testing.T) {
	for _, c := range []struct {
		in   string
		want Definition
		out  string // if it differs from in
	}{
		{in: `{}`},
		{in: `{"policy":null,"compaction":null,"idle_timeout":null,"notify":null}`, out: `{}`},
		{in: `{"idle_timeout":"infinity","max_iterations":3}`, want: Definition{IdleTimeout: new(Infinity), MaxIterations: new(Limit(3))}},
		{in: `{"idle_timeout":"\u0069nfinity"}`, want: Definition{IdleTimeout: new(Infinity)}, out: `{"idle_timeout":"infinity"}`},
		{in: `{"retries":{"attempts":0}}`, want: Definition{Retries: &Retries{Attempts: new(0)}}},
		{in: `{"compaction":false}`, want: Definition{Compaction: &Compaction{Off: true}}},
		{in: `{"compaction":true}`, want: Definition{Compaction: &Compaction{}}, out: `{"compaction":{}}`},
		{in: `{"compaction":{"at":0.5}}`, want: Definition{Compaction: &Compaction{At: new(0.5)}}},
		{in: `{"notify":"a"}`, want: Definition{Notify: &Notify{To: Names{"a"}}}, out: `{"notify":["a"]}`},
		{in: `{"notify":["a","b"]}`, want: Definition{Notify: &Notify{To: Names{"a", "b"}}}},
		{in: `{"notify":{"to":["a"],"on":["failed"]}}`, want: Definition{Notify: &Notify{To: Names{"a"}, On: []string{"failed"}}}},
		{in: `{"notify":{"to":["a"],"on":[]}}`, want: Definition{Notify: &Notify{To: Names{"a"}, On: []string{}}}},
		{in: `{"policy":"careful"}`, want: Definition{Policy: &Policy{Name: "careful"}}},
		{in: `{"policy":{"allow":["b","a(n <= 1)"]}}`, want: Definition{Policy: &Policy{Allow: Rules{{Pattern: "b"}, {Pattern: "a(n <= 1)"}}}}},
		{in: `{"policy":{"deny":{"a":"never","b":""}}}`, want: Definition{Policy: &Policy{Deny: Rules{{"a", "never"}, {"b", ""}}}}},
	} {
		var got Definition
		if err := json.Unmarshal([]byte(c.in), &got); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: read %+v, %v", c.in, got, err)
		}
		if c.out == "" {
			c.out = c.in
		}
		if out, err := plainjson.Marshal(got); err != nil || string(out) != c.out {
			t.Errorf("%s: wrote %s, %v", c.in, out, err)
		}
	}
}

func TestWrongFormsAreRefused(t *testing.T) {
	for _, in := range []string{`{"idle_timeout":"never"}`, `{"compaction":1}`, `{"notify":1}`, `{"policy":[]}`, `{"policy":{"ask":"a"}}`} {
		if err := json.Unmarshal([]byte(in), new(Definition)); err == nil {
			t.Errorf("accepted %s", in)
		}
	}
}

func TestSecondsNeverOverflow(t *testing.T) {
	if got := Seconds(1.5).Duration(); got != 1500*time.Millisecond {
		t.Errorf("1.5 s is %v", got)
	}
	if got := Seconds(1e300).Duration(); got != 100*365*24*time.Hour {
		t.Errorf("1e300 s is %v", got)
	}
}

func TestProblemsComeTogetherAndAreBounded(t *testing.T) {
	var problems Problems
	if problems.Err() != nil {
		t.Fatal("no problems is an error")
	}
	for i := range 60 {
		problems.Addf(fmt.Sprintf("tools[%d]", i), "is %s", "wrong")
	}
	err := fmt.Errorf("define: %w", problems.Err())
	if text := err.Error(); TypeOf(err) != InvalidRequest || !strings.Contains(text, "tools[0]: is wrong; tools[1]") || !strings.HasSuffix(text, "and 10 more") {
		t.Errorf("got %v", err)
	}
}
