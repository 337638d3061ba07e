// Package compat serves other people's protocols: OpenAI's chat completions, the AI SDK's UI message stream, and MCP.
// Each only translates to the operations that Wardrik's own routes use, so it has no checks, state or queue of its own.
//
// It is internal to Wardrik and may change in any release.
package compat

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

// Operations returns the rows of all the protocols. MCP's tools are rows of own, which api serves.
// Their makers describe these protocols, so the rows are not in Wardrik's OpenAPI document.
func Operations(own []*routes.Operation, api http.Handler, version string) []*routes.Operation {
	return slices.Concat(openAIOperations(), uiChatOperations(), mcpOperations(own, api, version))
}

// takes serves a request whose unknown keys are ignored, since these protocols gain some with every release.
func takes[In any](serve func(*routes.Call, In) error) routes.Handler {
	return routes.Handler{MaxBody: protocol.MaxMessageBodyBytes, Serve: func(c *routes.Call) error {
		data, err := c.Body()
		if err != nil {
			return err
		}
		var body In
		if err := json.Unmarshal(data, &body); err != nil {
			return invalid("body: %v", err)
		}
		return serve(c, body)
	}}
}

func invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.InvalidRequest, format, args...)
}

// object is JSON that is only written.
type object = map[string]any

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// conversationFor names the conversation that a message begins. A repeat of the message finds the same one, and
// another caller who chose the same ID does not.
func conversationFor(c *routes.Call, kind, message string) string {
	digest := sha256.Sum256([]byte(c.Scope.Principal() + "\x00" + message))
	return fmt.Sprintf("%s-%x", kind, digest[:12])
}

// attachment reads a data URL. A node fetches no other kind, or a caller could aim it at the node's own network.
func attachment(field, name, url string) (protocol.Part, error) {
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, content, isBase64 := strings.Cut(rest, ";base64,")
	if !isData || !isBase64 {
		return protocol.Part{}, invalid("%s: must be a data: URL in base64, since no address is fetched", field)
	}
	return protocol.Part{Type: protocol.BlobPart, Name: name, MIMEType: mediaType, Content: content}, nil
}

func textPart(text string) protocol.Part {
	return protocol.Part{Type: protocol.TextPart, Content: text}
}

// standing says in words why a run has no answer, for protocols that can show nothing else.
// It is empty for one that has completed or failed.
func standing(reply protocol.Reply) string {
	switch reply.Status {
	case protocol.RunWaiting:
		return "This is waiting for a person. It will go on once they have answered."
	case protocol.RunQueued:
		return "This is queued behind an earlier message, and will be answered after it."
	case protocol.RunRunning:
		return "This is still being worked on. The answer will be in the conversation."
	case protocol.RunCancelled:
		return "This was cancelled."
	}
	return ""
}

// eachEvent passes on a run's events with their data, until one of them fails.
func eachEvent(events runEvents, visit func(protocol.Event, protocol.EventData) error) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		data, err := event.Decode()
		if err != nil {
			return err
		}
		if err := visit(event, data); err != nil {
			return err
		}
	}
	return nil
}

type runEvents = iter.Seq2[protocol.Event, error]
