package main

import (
	"bytes"
	"fmt"
	"strings"
)

// instantModel is answered at once and whole by every provider, whatever its row has other models say.
const instantModel = "openai:instant"

var (
	instantAnswer = streamOf("stop", strings.Repeat(chunk(`{"content":"`+answer[:len(answer)/4]+`"}`, "null", ""), 4))
	instantCall   = streamOf("tool_calls", chunk(`{"tool_calls":[{"index":0,"id":"call_1","type":"function",`+
		`"function":{"name":"workers__act","arguments":"{}"}}]}`, "null", ""))
)

// instantReply returns the stream that answers a request for instantModel, or "" for another model.
// A model that has the worker's tool calls it once in each turn.
func instantReply(request []byte) string {
	last := func(role string) int { return bytes.LastIndex(request, []byte(`"role":"`+role+`"`)) }
	switch {
	case !bytes.Contains(request, []byte(`"model":"instant"`)):
		return ""
	case bytes.Contains(request, []byte(`"workers__act"`)) && last("user") > last("tool"):
		return instantCall
	}
	return instantAnswer
}

func streamOf(finish, chunks string) string {
	const usage = `,"usage":{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150}`
	return chunks + chunk("{}", `"`+finish+`"`, usage) + "data: [DONE]\n\n"
}

func chunk(delta, finish, rest string) string {
	return fmt.Sprintf(`data: {"id":"c","object":"chat.completion.chunk","model":"instant",`+
		`"choices":[{"index":0,"delta":%s,"finish_reason":%s}]%s}`+"\n\n", delta, finish, rest)
}
