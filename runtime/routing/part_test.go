package routing

import (
	"reflect"
	"testing"

	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/tool"
)

func TestAPartIsReadWholeOrRefused(t *testing.T) {
	news := conversation.Tail{
		Text: "日本語", Reasoning: "hm", Reports: []conversation.Report{{Progress: tool.Progress{Done: 1}, Version: 2}},
	}
	part, err := appendPart(nil, news)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parsePart(part); err != nil || !reflect.DeepEqual(got, news) {
		t.Errorf("got %+v, %v", got, err)
	}
	for size := range partHeader + news.Size() {
		if got, err := parsePart(part[:size]); err == nil {
			t.Errorf("its first %d bytes gave %+v", size, got)
		}
	}
}
