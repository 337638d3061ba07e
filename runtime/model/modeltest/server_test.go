package modeltest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// complaints collects what would fail a test.
type complaints struct {
	testing.TB
	errors chan string
}

func (c complaints) Errorf(format string, args ...any) { c.errors <- fmt.Sprintf(format, args...) }

func TestRejectsWhatTheMakersReject(t *testing.T) {
	const (
		hi      = `{"role":"user","content":[{"type":"text","text":"hi"}]}`
		use     = `{"type":"tool_use","id":"a","name":"f","input":{}}`
		answer  = `{"type":"tool_result","tool_use_id":"a"}`
		chatHi  = `{"role":"user","content":"hi"}`
		chatUse = `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		chatOK  = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	)
	turn := func(assistant, user string) string {
		return hi + `,{"role":"assistant","content":[` + assistant + `]},{"role":"user","content":[` + user + `]}`
	}
	thinking := func(text string) string {
		return `{"type":"thinking","thinking":"` + text + `","signature":"` + sign(0, "hm") + `"},`
	}
	chat := chatHi + "," + chatUse + "," + chatOK
	c := complaints{t, make(chan string, 1)}
	fake := New(c, Script(Reply{Sealed: true, Calls: []Call{{Name: "f"}}}))

	for _, tc := range []struct {
		api            API
		messages, says string
	}{
		{Anthropic, turn(thinking("hm")+use, answer), ""},
		{OpenAI, chat, ""},
		{Anthropic, strings.ReplaceAll(turn(use, answer), `"a"`, `"fake_1_0"`), "opaque data"},
		{OpenAI, strings.ReplaceAll(chat, `"a"`, `"fake_2_0"`), "opaque data"},
		{Anthropic, turn(thinking("changed")+use, answer), "signature"},
		{Anthropic, turn(thinking("hm")+thinking("hm")+use, answer), "signature"},
		{Anthropic, turn(use, `{"type":"text","text":"next"}`), "no result"},
		{Anthropic, turn(use, answer+","+answer), "no waiting call"},
		{Anthropic, turn(use, `{"type":"text","text":"first"},`+answer), "before text"},
		{Anthropic, turn(use+","+use, answer), "not unique"},
		{Anthropic, turn(`{"type":"text","text":" "},`+use, answer), "blank"},
		{Anthropic, strings.ReplaceAll(turn(use, answer), `"a"`, `"f:0"`), "bad ID"},
		{OpenAI, chatHi + "," + chatUse + "," + chatHi, "no result"},
		{OpenAI, chatHi + "," + chatOK, "no waiting call"},
		{OpenAI, strings.Replace(chat, `"{}"`, `"{"`, 1), "JSON object"},
		{OpenAI, strings.Replace(chat, `"f"`, `"a/f"`, 1), "does not match"},
		{OpenAI, chatHi + `,{"role":"assistant","content":"so"}`, "must end with"},
		{OpenAI, `{"role":"robot","content":"hi"}`, "role"},
	} {
		path, rest := "/chat/completions", `"stream_options":{"include_usage":true}`
		if tc.api == Anthropic {
			path, rest = "/v1/messages", `"max_tokens":9,"tools":[{"name":"f","input_schema":{"type":"object"}}]`
		}
		body := `{"model":"m","stream":true,` + rest + `,"messages":[` + tc.messages + `]}`
		req, _ := http.NewRequest(http.MethodPost, fake.BaseURL(tc.api)+path, strings.NewReader(body))
		req.Header.Set("Anthropic-Version", "2023-06-01")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		said, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		complained := len(c.errors) > 0 && <-c.errors != ""
		if rejected := tc.says != ""; complained != rejected || (resp.StatusCode == http.StatusBadRequest) != rejected || !strings.Contains(string(said), tc.says) {
			t.Errorf("%s\ngave %d %.200s, and failed the test: %v", tc.messages, resp.StatusCode, said, complained)
		}
	}
}
