package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
)

func TestAToolDefersItsResult(t *testing.T) {
	peers, stop := work(t, NewTool("export", "", func(context.Context, order) (string, error) {
		return "", fmt.Errorf("queued: %w", ErrDeferred)
	}))
	p := <-peers
	defer p.hangUp()
	defer stop()
	p.call("export")
	p.expect(`"result":{"_meta":{"deferred":true},"content":[]}`)
}

func TestResultOfIsWhatAToolWouldHaveAnswered(t *testing.T) {
	for want, result := range map[string]any{
		`{"content":[{"text":"[1]","type":"text"}]}`:                       ResultOf([]int{1}, nil),
		`{"content":[{"text":"{}","type":"text"}],"structuredContent":{}}`: ResultOf(struct{}{}, nil),
		`{"content":[{"text":"no stock","type":"text"}],"isError":true}`:   ResultOf(nil, errors.New("no stock")),
	} {
		if got, err := json.Marshal(result); string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
