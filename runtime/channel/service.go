// Package channel lets people talk to agents, and decide their approvals, in a chat service.
//
// Any node takes an input, commits it to an inbox, and only then acknowledges it. The leader does the rest: it acts
// on each thread's inputs in order, and brings each thread up to its conversation's log. All that is particular to one
// service is behind [Service], in a package beneath this one.
//
// It is internal to Wardrik and may change in any release.
package channel

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// The failures that a Service tells apart. After any other, the outcome is unknown and the call may be made again.
var (
	// ErrRefused means that the service will never do it, as in a room that has been archived.
	ErrRefused = errors.New("refused")
	// ErrNoStream means that a stream cannot start or go on, so that posts and edits must do.
	ErrNoStream = errors.New("no stream")
)

// Open returns the Service of a channel whose secrets have been filled in. It does no I/O.
type Open func(protocol.Channel) Service

// Service is one workspace of a chat service. Its calls wait out the service's rate limits.
type Service interface {
	// Identify checks the token.
	Identify(ctx context.Context) (Identity, error)
	// Receive verifies a request, and reads it.
	Receive(request Request, self Identity) (Delivery, error)
	// Listen holds one socket until it closes, which is no error if the service asked for that.
	// It acknowledges what take has accepted.
	Listen(ctx context.Context, self Identity, opened func(), take func(context.Context, Input) error) error

	Person(ctx context.Context, user string) (Person, error)
	RoomName(ctx context.Context, room string) (string, error)
	// Readable turns the service's markup into text for a model.
	Readable(ctx context.Context, text string) (string, error)
	Download(ctx context.Context, file File, limit int) ([]byte, error)

	// Split cuts Markdown into as many pieces as it needs posts. More text changes only the last piece.
	Split(markdown string) []string
	Post(ctx context.Context, at Place, post Post) (id string, err error)
	// Find returns the ID of the bot's post with that key, or "".
	Find(ctx context.Context, self Identity, at Place, key string, since time.Time) (id string, err error)
	Edit(ctx context.Context, at Place, id string, post Post) error
	Delete(ctx context.Context, at Place, id string) error
	// Whisper shows a post to one person only.
	Whisper(ctx context.Context, at Place, user string, post Post) error

	// StartStream is Post for a post that will grow. It must be ended before it is edited.
	StartStream(ctx context.Context, self Identity, at Place, user string, post Post) (id string, err error)
	// Extend takes a stream from one post to the next, whose Markdown starts with the first's and goes on by words.
	Extend(ctx context.Context, at Place, id string, from, to Post) error
	EndStream(ctx context.Context, at Place, id string) error
}

// Identity is whose a token is.
type Identity struct {
	Workspace, Bot string
	MissingScopes  []string
}

// Request is an HTTP request from a service.
type Request struct {
	Header http.Header
	Body   []byte
	// Action means that it came to the route for clicks.
	Action bool
}

// Delivery is a request that has proved itself. Its Challenge must be sent back.
type Delivery struct {
	Challenge string
	Input     Input
}

// Place is a room, or a thread in one.
type Place struct {
	Room   string `json:"room"`
	Thread string `json:"thread,omitempty"`
}

// Kind is what an Input is, or what a button does. An Input with none is ignored.
type Kind string

// The kinds of input.
const (
	Message Kind = "message"
	// Joined and Left are the bot's own comings and goings.
	Joined Kind = "joined"
	Left   Kind = "left"

	Approve        Kind = "approve"
	Deny           Kind = "deny"
	SignIn         Kind = "sign_in"
	Stop           Kind = "stop"
	RateUp         Kind = "rate_up"
	RateDown       Kind = "rate_down"
	BindMentions   Kind = "bind_mentions"
	BindEverything Kind = "bind_everything"
	Unbind         Kind = "unbind"
)

// Input is something that a person did. Its JSON is a stored format.
type Input struct {
	Kind Kind `json:"kind"`
	Place
	// ID is the same in each delivery, and sorts by time. A message that begins a thread has the thread's.
	ID   string `json:"id"`
	User string `json:"user,omitempty"`
	// Text is a message in the service's markup, or the note that came with a click.
	Text    string `json:"text,omitempty"`
	Files   []File `json:"files,omitempty"`
	Mention bool   `json:"mention,omitempty"`
	Direct  bool   `json:"direct,omitempty"`
	// Value is that of the button or option that was clicked, and Post is the post that has it.
	Value string `json:"value,omitempty"`
	Post  string `json:"post,omitempty"`

	Received time.Time `json:"received"`
}

// File is a file that came with a message.
type File struct {
	Name     string `json:"name"`
	MIMEType string `json:"mime_type"`
	URL      string `json:"url"`
}

// Person is a user of the service.
type Person struct {
	Name, Workspace string
	// Email is empty unless it is confirmed.
	Email string
	Guest bool
	// Inactive is a bot, or an account that has been closed.
	Inactive bool
}

// Post is what one message shows, in this order. None of it can mention anyone.
type Post struct {
	// Key is what Find looks for.
	Key      string
	Markdown string
	// Text, Code and Footer are shown as they are.
	Text, Code, Footer string
	// Step is what the run is doing.
	Step string
	// AsksNote adds a field, whose text comes with a click.
	AsksNote bool
	Controls []Control
}

// Control is a button or, with Options, a menu.
type Control struct {
	Kind    Kind
	Label   string
	Value   string
	Options []string
}
