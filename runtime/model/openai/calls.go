package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// fragment is a piece of a tool call.
type fragment struct {
	index               *int
	id, name, arguments string
	extra               fields // such as Gemini's extra_content
}

func (f *fragment) UnmarshalJSON(data []byte) error {
	var known struct {
		Index    *int   `json:"index"`
		ID       string `json:"id"`
		Function fields `json:"function"`
	}
	if err := json.Unmarshal(data, &known); err != nil {
		return err
	}
	*f = fragment{index: known.Index, id: known.ID, name: known.Function.text("name"), arguments: known.Function.text("arguments")}
	if arguments := known.Function["arguments"]; !isString(arguments) && !isBlank(arguments) {
		f.arguments = string(arguments)
	}
	if err := json.Unmarshal(data, &f.extra); err != nil {
		return err
	}
	for name, value := range f.extra {
		if name == "index" || name == "id" || name == "type" || name == "function" || isBlank(value) {
			delete(f.extra, name)
		}
	}
	return nil
}

// openCall is a call that more fragments may join.
type openCall struct {
	*adapter.Block
	index *int
	id    string
	extra fields
	// head has the same name and index, another ID and no arguments. It is a call of its own, or this one's start.
	head *openCall
	// renamed and continued say that a later fragment came with a new ID, and without one.
	renamed, continued bool
}

func (f *folder) addFragment(piece fragment) {
	call := f.callFor(piece)
	isNewID := call != nil && piece.id != "" && piece.id != call.id
	switch {
	case call == nil:
		if piece.id == "" && piece.name == "" && piece.arguments == "" {
			return
		}
		call = f.beginCall(piece, nil)
	case isNewID && piece.name != "" && call.Content() == "":
		call = f.beginCall(piece, call)
	case isNewID:
		call.renamed = true
	case piece.arguments != "":
		call.continued = true
	}
	if call.Name == "" {
		call.Name = piece.name
	}
	f.answer.Append(call.Block, piece.arguments)
	for name, value := range piece.extra {
		call.extra[name], call.Opaque = value, call.extra
		f.answer.Keep(len(name) + len(value))
	}
}

func (f *folder) beginCall(piece fragment, head *openCall) *openCall {
	call := &openCall{
		Block: f.answer.BeginCall(piece.id, piece.name), index: piece.index, id: piece.id, extra: fields{}, head: head,
	}
	f.calls = append(f.calls, call)
	return call
}

// settleHeads tells calls with no arguments from the starts of others, by how the server went on to use IDs.
// Where nothing tells, the model is asked: to run it might do what was not meant, and to drop it would lose a call.
func (f *folder) settleHeads() {
	for _, call := range f.calls {
		switch head := call.head; {
		case head == nil || head.Content() != "" || call.continued && !call.renamed:
		case call.renamed || call.Content() == "{}" || f.needsArguments(call.Name):
			maps.Copy(head.extra, call.extra)
			if len(head.extra) > 0 {
				call.Opaque = head.extra
			}
			f.answer.Drop(head.Block)
		default:
			head.Doubt = "this may be only the start of the next call; if you meant one with no arguments, make it alone"
		}
	}
}

func (f *folder) needsArguments(name string) bool {
	return slices.ContainsFunc(f.tools, func(tool model.Tool) bool {
		var schema struct{ Required []string }
		return tool.Name == name && json.Unmarshal(tool.Schema, &schema) == nil && len(schema.Required) > 0
	})
}

// callFor is the call that a fragment continues, or nil if it starts one. Servers may give
// every call the same index or the same ID, leave either out, or give every fragment a new ID.
func (f *folder) callFor(piece fragment) *openCall {
	var latest *openCall // at the fragment's index
	for _, call := range slices.Backward(f.calls) {
		if piece.index != nil && call.index != nil && *piece.index != *call.index {
			continue
		}
		if piece.id != "" && piece.id != call.id {
			latest = cmp.Or(latest, call)
			continue
		}
		if call.Name != "" && piece.name != "" && (piece.name != call.Name || call.isFollowedBy(piece)) {
			return nil
		}
		return call
	}
	if latest != nil && (piece.name == "" || piece.name == latest.Name && latest.lacks(piece)) {
		return latest
	}
	return nil
}

// lacks spots the rest of a call's arguments from a server that repeats the name under each new ID.
func (c *openCall) lacks(piece fragment) bool {
	if c.Content() == "" {
		return piece.arguments != ""
	}
	return !isWhole(c.Content())
}

func isWhole(arguments string) bool {
	return strings.HasSuffix(strings.TrimSpace(arguments), "}") && json.Valid([]byte(arguments))
}

// isFollowedBy spots a second call to one tool from a server that sends no IDs.
// Under one ID the arguments join and turn out malformed, which is safer than
// running twice a call that was only sent twice.
func (c *openCall) isFollowedBy(piece fragment) bool {
	return c.id == "" && strings.HasPrefix(piece.arguments, "{") && isWhole(c.Content())
}
