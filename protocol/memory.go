package protocol

import (
	"bytes"
	"encoding/json"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// The limits of memory.
const (
	MaxContextFiles = 16
	MaxContextBytes = 64 << 10
	MaxQueryBytes   = 2000
	MaxHits         = 50
	MaxExcerptBytes = 600
)

// Memory makes the workspace an agent's memory. With nothing set its JSON is true, and with Off set it is false.
type Memory struct {
	Off        bool     `json:"-"`
	Context    []string `json:"context,omitzero" doc:"Files whose text is in every prompt."`
	Digest     *bool    `json:"digest,omitempty" doc:"Whether the model writes a digest of a conversation that goes quiet: true by default."`
	Scope      string   `json:"scope,omitempty" enum:"sender,agent" doc:"Whether each sender has a memory of their own (the default), or all share the agent's."`
	Embeddings string   `json:"embeddings,omitempty" doc:"provider:model of an embeddings model, to search by meaning as well."`
}

// On reports whether there is memory. m may be nil, as for the methods below.
func (m *Memory) On() bool { return m != nil && !m.Off }

// BySender reports whether each sender's memory is kept from the others.
func (m *Memory) BySender() bool { return m.On() && m.Scope != "agent" }

// Digests reports whether quiet conversations are digested.
func (m *Memory) Digests() bool { return m.On() && (m.Digest == nil || *m.Digest) }

// MarshalJSON implements json.Marshaler.
func (m Memory) MarshalJSON() ([]byte, error) {
	if m.Off || m.Context == nil && m.Digest == nil && m.Scope == "" && m.Embeddings == "" {
		return plainjson.Marshal(!m.Off)
	}
	type fields Memory
	return plainjson.Marshal(fields(m))
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Memory) UnmarshalJSON(data []byte) error {
	if text := string(data); text == "false" || text == "true" {
		*m = Memory{Off: text == "false"}
		return nil
	}
	type fields Memory
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*fields)(m))
}

// Hits is what a search of memory found, best first.
type Hits struct {
	Hits []Hit `json:"hits" doc:"The passages that match, best first."`
	// Warning is set when the search went without its embeddings model.
	Warning string `json:"warning,omitempty" doc:"Why the search went by words alone, though the agent has an embeddings model."`
}

// Hit is a passage of a file: its text between blank lines.
type Hit struct {
	Path    string  `json:"path" doc:"The file."`
	Line    int     `json:"line" doc:"The passage's first line, from 1."`
	Excerpt string  `json:"excerpt" doc:"The passage, or the 600 bytes of it that match best."`
	Score   float64 `json:"score" doc:"How well it matches. Scores compare only within one search."`
	Outside bool    `json:"outside,omitempty" doc:"Whether the file holds outside content."`
}
