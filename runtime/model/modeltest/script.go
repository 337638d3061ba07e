package modeltest

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

// API is a wire format.
type API string

// The formats that a Server speaks, as an endpoint's api names them.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
	Responses API = "openai-responses"
	Gemini    API = "gemini"
)

// Request is a model call, as it reads in any format.
type Request struct {
	API          API
	Key          string
	Model        string
	Instructions string
	Messages     []Message
	Tools        []model.Tool    // those that the model may call
	Output       json.RawMessage // the schema that Messages or Chat Completions holds the answer to

	Header http.Header
	Body   []byte
}

// Message is what a user or the model said, or the result of one call.
type Message struct {
	Role      model.Role
	Text      string // several blocks are joined by an empty line
	Reasoning string
	Calls     []Call
	CallID    string // of a result
	Failed    bool   // of a result

	Attachments []Attachment
}

// Call is a tool call.
type Call struct {
	ID        string // in a Reply, a new one if empty
	Name      string
	Arguments string // in a Reply, sent as they are; {} if empty
}

// Prompt is the text of the last user message.
func (r Request) Prompt() string {
	for _, message := range slices.Backward(r.Messages) {
		if message.Role == model.User {
			return message.Text
		}
	}
	return ""
}

// Results are the results that end the conversation, if any do.
func (r Request) Results() []Message {
	start := len(r.Messages)
	for start > 0 && r.Messages[start-1].Role == model.ToolRole {
		start--
	}
	return r.Messages[start:]
}

// Reply is what the provider does with a request.
type Reply struct {
	Reasoning string
	Text      string // streamed word by word
	Calls     []Call
	Usage     model.Usage // estimated if zero
	// Sealed adds opaque data that has to come back with the calls: empty and
	// redacted thinking, or encrypted reasoning and a signature on each call.
	Sealed bool

	// Status, unless zero, refuses the request in place of an answer.
	Status     int
	RetryAfter time.Duration // sent in whole seconds, rounded up
	Error      string        // the message that goes with Status or ErrorInStream

	// Hold and then Fault act after the first word of Text, or before the calls
	// if there is no text.
	Hold  *Gate
	Fault Fault

	// Raw, unless empty, is the whole body of the stream.
	Raw string
	// JSON, unless empty, is sent under a status of 200 in place of a stream.
	JSON string
}

// Fault is a way for a stream to go wrong.
type Fault int

// The faults.
const (
	ErrorInStream Fault = iota + 1 // an error event, under a status of 200
	EndEarly                       // a clean end with no terminal event
	HangUp                         // a broken connection
	Stall                          // silence, until the client leaves
	Silence                        // the same, but before even the headers
)

// Responder decides each reply. It may be called from several goroutines at once.
type Responder func(Request) Reply

// Echo answers with the last user message.
func Echo(req Request) Reply { return Reply{Text: req.Prompt()} }

// Script gives the replies in turn, and then the last one again and again.
func Script(first Reply, rest ...Reply) Responder {
	replies := append([]Reply{first}, rest...)
	var asked atomic.Int64
	return func(Request) Reply { return replies[min(int(asked.Add(1)), len(replies))-1] }
}

// Gate holds streams in mid-answer. Once released, it holds none.
type Gate struct {
	reached, released chan struct{}
	reach, release    func()
}

// NewGate is a closed gate.
func NewGate() *Gate {
	g := &Gate{reached: make(chan struct{}), released: make(chan struct{})}
	g.reach = sync.OnceFunc(func() { close(g.reached) })
	g.release = sync.OnceFunc(func() { close(g.released) })
	return g
}

// Reached is closed once a stream has sent its first word and waits at the gate.
// The client may not have read that word yet.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets the streams go on. It may be called more than once.
func (g *Gate) Release() { g.release() }
