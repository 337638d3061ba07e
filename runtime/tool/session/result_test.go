package session

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

func outcomeOf(t *testing.T, raw string) tool.Outcome {
	t.Helper()
	r, err := parseResult([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return r.outcome(func(text string) string { return text })
}

func TestNoPartOfAResultIsLostOrSaidTwice(t *testing.T) {
	for _, test := range []struct{ content, rest, text, beside string }{
		{`{"type":"text","text":"45 days"}`, `"structuredContent":{"lines":1}`, `{"lines":1}`, "45 days"},
		{`{"type":"text","text":"45 days"}`, `"structuredContent":{}`, `{}`, "45 days"},
		{`{"type":"text","text":"{\"b\": \"\\u00e9\",\n \"a\": 1}"}`, `"structuredContent":{"a":1,"b":"é"}`,
			`{"a":1,"b":"é"}`, ""},
		{`{"type":"text","text":"hi"}`, `"structuredContent":{"result":"hi"}`, `{"result":"hi"}`, ""},
		{`{"type":"text","text":"a"},{"type":"text","text":"2"},{"type":"text","text":"more"}`,
			`"structuredContent":{"result":["a",2]}`, `{"result":["a",2]}`, "more"},
		{`{"type":"resource_link","uri":"x://1"}`, `"structuredContent":[1]`, `[1]`, "[link: x://1]"},
		{`{"type":"text","text":"no"}`, `"isError":true,"structuredContent":{"retry":5}`, "no\n{\"retry\":5}", ""},
		{`{"type":"text","text":7},{"type":"text","text":"fine"}`, `"isError":false`,
			"{\"type\":\"text\",\"text\":7}\nfine", ""},
		{`{"type":"resource","resource":{"uri":"x://1","mimeType":"text/csv","blob":"YSxi"}}`, `"isError":false`,
			"[resource: x://1, text/csv]\na,b", ""},
	} {
		got := outcomeOf(t, `{"content":[`+test.content+`],`+test.rest+`}`)
		if got.Text != test.text || got.Beside != test.beside {
			t.Errorf("%s with %s gave %q and %q", test.content, test.rest, got.Text, got.Beside)
		}
	}
}

func TestLongPartsShareTheLimit(t *testing.T) {
	long := strings.Repeat("x", 2*protocol.MaxToolResultBytes)
	got := outcomeOf(t, `{"content":[{"type":"text","text":"words `+long+`"}],"structuredContent":{"a":"`+long+`"}}`)
	if len(got.Text)+len(got.Beside) > protocol.MaxToolResultBytes || !strings.HasPrefix(got.Beside, "words") ||
		!strings.HasPrefix(got.Text, `{"a":`) || got.Structured || !got.Truncated {
		t.Errorf("got %d bytes, and %d beside them", len(got.Text), len(got.Beside))
	}
}

func TestEndlessBlocksAreNotAllRead(t *testing.T) {
	if got := describeBlocks([]byte("[" + strings.Repeat("{},", 4*maxBlocks) + "{}]")); len(got) != maxBlocks+1 {
		t.Errorf("read %d blocks", len(got))
	}
}

func TestAQuestionForAPersonIsAnError(t *testing.T) {
	got := outcomeOf(t, `{"resultType":"input_required","inputRequests":{"q":{"params":{"message":"Sure?"}}}}`)
	if !got.IsError || !strings.Contains(got.Text, "Sure?") {
		t.Errorf("got %+v", got)
	}
}
