package slacktest

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var mention = regexp.MustCompile(`<[@#][A-Z]|<!(channel|here|everyone|subteam)`)

// Message is one of the bot's.
type Message struct {
	Room   string `json:"-"`
	TS     string `json:"ts"`
	Thread string `json:"thread_ts,omitempty"`
	User   string `json:"user"`
	// To is the only person who sees it, if it is ephemeral.
	To        string          `json:"-"`
	Streaming bool            `json:"-"`
	Blocks    []Block         `json:"blocks"`
	Metadata  json.RawMessage `json:"metadata,omitempty"`
}

// Block is a block, an element of one, or a chunk of a stream.
type Block struct {
	Type     string  `json:"type"`
	BlockID  string  `json:"block_id,omitempty"`
	ActionID string  `json:"action_id,omitempty"`
	Value    string  `json:"value,omitempty"`
	Title    string  `json:"title,omitempty"`
	Text     any     `json:"text,omitempty"`
	Elements []Block `json:"elements,omitempty"`
	Options  []Block `json:"options,omitempty"`
	Blocks   []Block `json:"blocks,omitempty"`
}

func (b Block) words() string {
	if object, ok := b.Text.(Object); ok {
		b.Text = object["text"]
	}
	text, _ := b.Text.(string)
	for _, element := range b.Elements {
		if b.Type != "actions" {
			text += element.words()
		}
	}
	return text + b.Title
}

// Text is what a person reads, with a line for each block but the buttons.
func (m Message) Text() string {
	var lines []string
	for _, block := range m.Blocks {
		if words := block.words(); words != "" {
			lines = append(lines, words)
		}
	}
	return strings.Join(lines, "\n")
}

// Control returns the button or menu with that action, or nil.
func (m Message) Control(action string) *Block {
	for _, block := range m.Blocks {
		if i := slices.IndexFunc(block.Elements, func(e Block) bool { return e.ActionID == action }); i >= 0 {
			return &block.Elements[i]
		}
	}
	return nil
}

// Thread returns the bot's messages in a thread or, with no thread, in the room itself.
func (s *Server) Thread(room, thread string) (found []Message) {
	s.locked(func() { found = s.list(room, thread) })
	return found
}

// Whispers is the text of all that only that user has been shown in a room.
func (s *Server) Whispers(room, user string) (text string) {
	s.locked(func() {
		for _, m := range s.messages {
			if m.Room == room && m.To == user {
				text += m.Text() + "\n"
			}
		}
	})
	return text
}

// ExpireStreams ends all streams, as Slack does after some minutes.
func (s *Server) ExpireStreams() {
	s.locked(func() {
		for _, m := range s.messages {
			m.Streaming = false
		}
	})
}

func (s *Server) list(room, thread string) (found []Message) {
	for _, m := range s.messages {
		if m.Room == room && m.Thread == thread && m.To == "" {
			found = append(found, *m)
		}
	}
	return found
}

func (s *Server) chat(method string, form url.Values) (answer Object, code string) {
	var blocks []Block
	if given := form.Get("blocks") + form.Get("chunks"); given != "" && json.Unmarshal([]byte(given), &blocks) != nil {
		return Object{}, "invalid_blocks_format"
	}
	if problem := flaw(blocks); problem != "" || len(form.Get("text")) > 4000 || mention.MatchString(form.Get("text")) {
		s.t.Errorf("%s: the text, or %s", method, problem)
		return Object{}, "invalid_blocks"
	}
	at := slices.IndexFunc(s.messages, func(m *Message) bool {
		return m.Room == form.Get("channel") && m.TS == form.Get("ts")
	})
	if !form.Has("ts") {
		return s.create(method, form, blocks)
	}
	if at < 0 {
		return Object{}, "message_not_found"
	}
	m := s.messages[at]
	switch isOfStream := strings.HasSuffix(method, "Stream"); {
	case isOfStream && !m.Streaming:
		return Object{}, "message_not_in_streaming_state"
	case isOfStream:
		m.Streaming = method == "chat.appendStream"
		m.extend(blocks)
	case m.Streaming:
		return Object{}, "streaming_state_conflict"
	case method == "chat.delete":
		s.messages = slices.Delete(s.messages, at, at+1)
	default:
		m.Blocks = blocks
	}
	return Object{"channel": m.Room, "ts": m.TS}, ""
}

func (s *Server) create(method string, form url.Values, blocks []Block) (answer Object, code string) {
	m := &Message{
		Room: form.Get("channel"), TS: s.tick(), Thread: form.Get("thread_ts"), User: Bot, To: form.Get("user"),
		Streaming: method == "chat.startStream",
	}
	switch {
	case m.Streaming && (m.Thread == "" || form.Get("recipient_user_id") == "" || form.Get("recipient_team_id") == ""):
		return Object{}, "missing_recipient_user_id"
	case m.Streaming:
		m.extend(blocks)
	case len(blocks) == 0:
		return Object{}, "no_text"
	default:
		m.Blocks, m.Metadata = blocks, json.RawMessage(form.Get("metadata"))
	}
	s.messages = append(s.messages, m)
	return Object{"channel": m.Room, "ts": m.TS, "message_ts": m.TS}, ""
}

// extend never changes blocks that a reader may hold.
func (m *Message) extend(chunks []Block) {
	m.Blocks = slices.Clone(m.Blocks)
	for _, chunk := range chunks {
		last := len(m.Blocks) - 1
		switch {
		case chunk.Type == "blocks":
			m.Blocks = append(m.Blocks, chunk.Blocks...)
		case chunk.Type == "task_update":
			m.Blocks = append(m.Blocks, Block{Type: "task_card", Title: chunk.Title})
		case last >= 0 && m.Blocks[last].Type == "markdown":
			m.Blocks[last].Text = m.Blocks[last].words() + chunk.words()
		default:
			m.Blocks = append(m.Blocks, Block{Type: "markdown", Text: chunk.Text})
		}
	}
}

// flaw says which of Slack's limits some blocks break, or that they would mention someone.
func flaw(blocks []Block) string {
	limits := map[string]int{
		"markdown": 12000, "markdown_text": 12000, "section": 3000, "context": 3000, "button": 75, "task_update": 256,
	}
	if len(blocks) > 50 {
		return "too many blocks"
	}
	for _, b := range blocks {
		size := utf8.RuneCountInString(b.words())
		switch limit, limited := limits[b.Type]; {
		case limited && (size == 0 || size > limit):
			return "the size of a " + b.Type
		case len(b.BlockID) > 255 || len(b.Value) > 2000 || len(b.Options) > 100 || len(b.Elements) > 25:
			return "a field of a " + b.Type
		case strings.HasPrefix(b.Type, "markdown") && mention.MatchString(b.words()):
			return "a mention in " + b.words()
		}
		if problem := flaw(slices.Concat(b.Elements, b.Blocks)); problem != "" {
			return problem
		}
	}
	return ""
}
