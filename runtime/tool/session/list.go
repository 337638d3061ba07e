package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// The bounds on a list of tools.
const (
	// MaxListBytes bounds the names, descriptions and schemas of one peer's tools together.
	MaxListBytes = 2 << 20

	maxSchemaBytes      = 256 << 10
	maxDescriptionBytes = 32 << 10
	maxPages            = 2 * protocol.MaxWorkerTools
	maxExamined         = 2 * protocol.MaxWorkerTools
	maxLogged           = 16
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,128}$`)

type listParams struct {
	Cursor string   `json:"cursor,omitempty"`
	Meta   envelope `json:"_meta,omitzero"`
}

type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"inputSchema"`
	Annotations struct {
		ReadOnly   bool `json:"readOnlyHint"`
		Idempotent bool `json:"idempotentHint"`
		OpenWorld  bool `json:"openWorldHint"`
	} `json:"annotations"`
	Execution struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
}

// Tools lists the peer's tools, sorted by name. Those that are unusable, or
// past the bounds on a list, are skipped and logged.
func (s *Session) Tools(ctx context.Context) ([]tool.Spec, error) {
	list := listing{Options: s.opts, names: map[string]bool{}, taskSupport: map[string]string{}}
	var cursor string
	for pages := 1; ; pages++ {
		raw, err := s.request(ctx, mcp.MethodToolsList, listParams{Cursor: cursor, Meta: s.envelope})
		if err != nil {
			return nil, fmt.Errorf("list tools: %w", err)
		}
		var page struct {
			Tools json.RawMessage `json:"tools"`
			Next  string          `json:"nextCursor"`
		}
		if json.Unmarshal(raw, &page) != nil || !isList(page.Tools) {
			return nil, errors.New("list tools: the answer was not an MCP list of tools")
		}
		room := list.addPage(page.Tools)
		if room && page.Next == "" {
			break
		}
		if !room || page.Next == cursor || pages == maxPages {
			s.opts.Logger.Warn("ignored the rest of an overlong list of tools", "kept", len(list.specs), "pages", pages)
			break
		}
		cursor = page.Next
	}
	slices.SortFunc(list.specs, func(a, b tool.Spec) int { return strings.Compare(a.Name, b.Name) })
	if s.statelessHTTP() {
		s.listed.Store(new(slices.Clone(list.specs)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taskSupport, s.skipped = list.taskSupport, list.reasons
	return list.specs, nil
}

// About returns what the peer calls itself, and the first of the tools that its last list had to skip.
func (s *Session) About() (name string, skipped []protocol.SkippedTool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peerName, s.skipped
}

// listing gathers the usable tools of a list's pages.
type listing struct {
	Options
	specs   []tool.Spec
	names   map[string]bool
	bytes   int
	skipped int
	reasons []protocol.SkippedTool
	// taskSupport has what the tools that say so make of tasks.
	taskSupport map[string]string
}

// addPage reports whether there was room to consider every tool.
func (l *listing) addPage(tools json.RawMessage) bool {
	for raw := range elements(tools) {
		if len(l.specs) == protocol.MaxWorkerTools || len(l.specs)+l.skipped == maxExamined {
			return false
		}
		var listed listedTool
		err := json.Unmarshal(raw, &listed)
		if err == nil {
			err = l.add(listed)
		}
		if err == nil {
			continue
		}
		if l.skipped++; l.skipped <= maxLogged {
			name, why := tool.Shorten(listed.Name, maxMessageQuote, "…"), tool.Shorten(err.Error(), maxMessageQuote, "…")
			l.Logger.Warn("skipped a tool", "tool", name, "error", err)
			l.reasons = append(l.reasons, protocol.SkippedTool{Name: name, Why: why})
		}
	}
	return true
}

func (l *listing) add(listed listedTool) error {
	description := tool.Shorten(listed.Description, maxDescriptionBytes, "…")
	schema := bytes.ToValidUTF8(compact(listed.Schema), []byte("\uFFFD"))
	size := len(listed.Name) + len(description) + len(schema)
	switch {
	case !toolName.MatchString(listed.Name):
		return errors.New("a name is 1 to 128 letters, digits and characters of _-.:/")
	case l.names[listed.Name]:
		return errors.New("an earlier tool has the same name")
	case len(schema) > maxSchemaBytes:
		return fmt.Errorf("inputSchema: is over %d bytes long", maxSchemaBytes)
	case l.bytes+size > MaxListBytes:
		return fmt.Errorf("the tools together are over %d bytes long", MaxListBytes)
	}
	schema, err := objectSchema(schema)
	if err != nil {
		return fmt.Errorf("inputSchema: %w", err)
	}
	hints := listed.Annotations
	l.names[listed.Name] = true
	l.bytes += size
	if support := listed.Execution.TaskSupport; support == "required" || support == "optional" {
		l.taskSupport[l.Source+"/"+listed.Name] = support
	}
	l.specs = append(l.specs, tool.Spec{
		Name: l.Source + "/" + listed.Name, Description: description, Schema: schema,
		Hints: tool.Hints{ReadOnly: hints.ReadOnly, Idempotent: hints.Idempotent, Outside: hints.OpenWorld},
	})
	return nil
}

// objectSchema returns a usable schema whose type is object. Providers refuse
// a whole request for one tool with any other, so a type left out is filled in.
func objectSchema(schema []byte) ([]byte, error) {
	if len(schema) == 0 || string(schema) == "{}" {
		return []byte(`{"type":"object"}`), nil
	}
	if err := tool.CheckSchema(schema); err != nil {
		return nil, err
	}
	var keywords map[string]json.RawMessage
	if err := json.Unmarshal(schema, &keywords); err != nil {
		return nil, err
	}
	switch string(keywords["type"]) {
	case `"object"`:
		return schema, nil
	case "":
		return append([]byte(`{"type":"object",`), schema[1:]...), nil
	}
	return nil, errors.New(`type: must be "object"`)
}
