package openai

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

func BenchmarkFoldAThousandTokens(b *testing.B) {
	const token = `data: {"id":"chatcmpl-DuLdOuviL2tiVxMim6HmX4YMnCorK","object":"chat.completion.chunk",` +
		`"created":1782321902,"model":"gpt-4o-mini-2024-07-18","service_tier":"default",` +
		`"system_fingerprint":"fp_bbc23ca3d7","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,` +
		`"finish_reason":null}],"usage":null,"obfuscation":"TuWnytCa"}` + "\n\n"
	stream := strings.Repeat(token, 1000) + "data: [DONE]\n\n"
	b.ReportAllocs()
	for b.Loop() {
		answer := &adapter.Answer{OnDelta: func(model.Delta) {}}
		if err := fold(adapter.NewEvents(strings.NewReader(stream)), model.Request{}, answer); err != nil {
			b.Fatal(err)
		}
	}
}
