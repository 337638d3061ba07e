package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// speakGap is the pause between the tokens of an answer that comes at 50 a second.
const speakGap = 20 * time.Millisecond

// The chunks of Chat Completions, with every field that OpenAI sends.
const (
	chunkStart = `data: {"id":"chatcmpl-%029d","object":"chat.completion.chunk","created":1782321902,` +
		`"model":"gpt-4o-mini-2024-07-18","service_tier":"default","system_fingerprint":"fp_bbc23ca3d7",`
	firstChunk = `"choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"logprobs":null,` +
		`"finish_reason":null}],"usage":null,"obfuscation":"yS7A7FhhV"}` + "\n\n"
	beforeToken = `"choices":[{"index":0,"delta":{"content":" `
	afterToken  = `"},"logprobs":null,"finish_reason":null}],"usage":null,"obfuscation":"`
	lastChunk   = `"choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"stop"}],"usage":null}` + "\n\n"
	usageChunk  = `"choices":[],"usage":{"prompt_tokens":20,"completion_tokens":%d}}` + "\n\ndata: [DONE]\n\n"
)

// tokenMark begins each token, and is nowhere else in a stream. The time at which the token was due follows it.
const tokenMark = '~'

// A speech is many answers that a provider streams at once. Each token says when it was due, so its delay includes
// any time for which the provider was held up.
type speech struct {
	tokens int // in each answer
	// calls counts the answers that wait for begin to be closed.
	calls atomic.Int64
	// end is closed once all is heard. Answers that all ended at once would delay the last tokens with their commits.
	begin, end chan struct{}
	began      time.Time
	heard      atomic.Int64 // tokens, by all readers
}

// speaker is a provider's handler. It gives each call an answer of the current speech.
type speaker struct{ current atomic.Pointer[speech] }

func (p *speaker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s, control := p.current.Load(), http.NewResponseController(w)
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	start := fmt.Sprintf(chunkStart, s.calls.Add(1))
	_, _ = io.WriteString(w, start+firstChunk)
	_ = control.Flush()
	select {
	case <-s.begin:
	case <-r.Context().Done():
		return
	}
	// Answers that kept in step would be unfairly easy to batch.
	due := rand.N(speakGap).Truncate(time.Microsecond)
	chunk := []byte(start + beforeToken + string(tokenMark))
	fixed := len(chunk)
	for i := 0; i < s.tokens && r.Context().Err() == nil; i++ {
		due += speakGap
		time.Sleep(due - time.Since(s.began))
		chunk = append(strconv.AppendInt(chunk[:fixed], due.Microseconds(), 36), afterToken...)
		chunk = append(strconv.AppendUint(chunk, rand.Uint64()>>rand.N(48), 36), "\"}\n\n"...)
		_, _ = w.Write(chunk)
		_ = control.Flush()
	}
	select {
	case <-s.end:
		fmt.Fprintf(w, start+lastChunk+start+usageChunk, s.tokens)
	case <-r.Context().Done():
	}
}

// hear reads one answer, and returns the delay of each token but those of the first tenth, when all answers start at
// once. A token that is lost, repeated or out of order is an error.
func (s *speech) hear(stream *bufio.Scanner) ([]time.Duration, error) {
	delays := make([]time.Duration, 0, s.tokens)
	var last time.Duration
	for len(delays) < s.tokens && stream.Scan() {
		_, tokens, found := bytes.Cut(stream.Bytes(), []byte{tokenMark})
		if !found {
			continue
		}
		<-s.begin
		now := time.Since(s.began)
		for token := range bytes.SplitSeq(tokens, []byte{tokenMark}) {
			micros, _ := strconv.ParseInt(string(token[:max(bytes.IndexAny(token, ` "`), 0)]), 36, 64)
			due := time.Duration(micros) * time.Microsecond
			if last != 0 && due != last+speakGap {
				return nil, fmt.Errorf("a reader got the token of %v after that of %v", due, last)
			}
			last, delays = due, append(delays, now-due)
			s.heard.Add(1)
		}
	}
	if len(delays) < s.tokens {
		return nil, fmt.Errorf("a stream ended after %d of %d tokens (error: %w)", len(delays), s.tokens, stream.Err())
	}
	return delays[s.tokens/10:], nil
}
