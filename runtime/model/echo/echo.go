// Package echo is the model test:echo, which needs no network and costs nothing.
//
// It is internal to Wardrik and may change in any release.
package echo

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/wardrikd/wardrik/runtime/model"
)

// The rough sizes behind the usage that the model reports.
const (
	bytesPerToken    = 4
	tokensPerMessage = 16 // for messages before this turn, which it does not read
)

// Provider answers with the user's message. If the message has lines of the
// form "/call <tool> <JSON>", it makes those calls and then answers with their
// results, one to a line. A line "/slow <ms>" makes it stream word by word.
type Provider struct{}

// Stream implements model.Provider.
func (Provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	if err := ctx.Err(); err != nil {
		return model.Response{}, err
	}
	turn := lastTurn(req.Messages)
	text := prompt(turn)
	text = withinAskedLength(req.Instructions, text)
	calls, pause, slow := commands(text)
	if results := resultsInCallOrder(turn); len(results) > 0 {
		text, calls = strings.Join(results, "\n"), nil
	}

	input := int64(len(req.Instructions)/bytesPerToken + (len(req.Messages)-len(turn))*tokensPerMessage)
	for _, message := range turn {
		input += tokens(message.Parts)
	}
	response := model.Response{Usage: model.Usage{Input: max(input, 1)}, BilledMicroUSD: new(int64)}

	parts := calls
	if len(calls) == 0 && text != "" {
		parts = []model.Part{{Kind: model.Text, Text: text}}
		if !slow {
			onDelta(model.Delta{Kind: model.Text, Text: text})
		} else if err := streamWords(ctx, text, pause, onDelta); err != nil {
			return response, err
		}
	}
	response.Parts, response.Usage.Output, response.Finish = parts, tokens(parts), model.FinishStop
	if len(calls) > 0 {
		response.Finish = model.FinishToolCalls
	}
	return response, nil
}

var asksForSummary = regexp.MustCompile(`Write a summary of at most (\d{1,6}) words`)

// withinAskedLength keeps to the length of a summary, as a real model does, so that compaction can be tried with it.
func withinAskedLength(instructions, text string) string {
	const bytesPerWord = 6
	asked := asksForSummary.FindStringSubmatch(instructions)
	if asked == nil {
		return text
	}
	words, _ := strconv.Atoi(asked[1]) // it is a few digits
	return strings.ToValidUTF8(text[:min(len(text), words*bytesPerWord)], "")
}

// lastTurn is the last user message and all that follows it.
func lastTurn(history []model.Message) []model.Message {
	for i, message := range slices.Backward(history) {
		if message.Role == model.User {
			return history[i:]
		}
	}
	return nil
}

func prompt(turn []model.Message) string {
	if len(turn) == 0 {
		return ""
	}
	var texts []string
	for _, part := range turn[0].Parts {
		if part.Kind == model.Text {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func commands(text string) (calls []model.Part, pause time.Duration, slow bool) {
	for line := range strings.Lines(text) {
		switch command, rest := cutWord(line); command {
		case "/call":
			if tool, arguments := cutWord(rest); tool != "" {
				calls = append(calls, model.NewCall(tool, arguments))
			}
		case "/slow":
			if ms, err := strconv.ParseUint(rest, 10, 32); err == nil {
				pause, slow = time.Duration(ms)*time.Millisecond, true
			}
		}
	}
	return calls, pause, slow
}

// cutWord parts s after its first word, and trims both halves.
func cutWord(s string) (word, rest string) {
	s = strings.TrimSpace(s)
	if end := strings.IndexFunc(s, unicode.IsSpace); end >= 0 {
		return s[:end], strings.TrimSpace(s[end:])
	}
	return s, ""
}

func resultsInCallOrder(turn []model.Message) []string {
	var results []string
	place := map[string]int{}
	for _, message := range turn {
		for _, part := range message.Parts {
			if part.Kind == model.ToolCall {
				place[part.CallID] = len(results)
				results = append(results, "")
			} else if i, called := place[part.CallID]; called && part.Kind == model.ToolResult {
				results[i] = part.Text
			}
		}
	}
	return results
}

// streamWords sends each word with the space after it, and pauses between them.
func streamWords(ctx context.Context, text string, pause time.Duration, onDelta func(model.Delta)) error {
	for wait := time.Duration(0); text != ""; wait = pause {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		rest := strings.TrimLeftFunc(text, unicode.IsSpace)
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !unicode.IsSpace(r) })
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		onDelta(model.Delta{Kind: model.Text, Text: text[:len(text)-len(rest)]})
		text = rest
	}
	return nil
}

func tokens(parts []model.Part) int64 {
	size := 0
	for _, part := range parts {
		size += len(part.Text) + len(part.Name) + len(part.Arguments)
	}
	return int64(size/bytesPerToken + 1)
}
