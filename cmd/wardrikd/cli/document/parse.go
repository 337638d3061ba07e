package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse reads JSON by JSON's rules, because a YAML parser refuses some of its escapes.
func (d *Document) parse() (*yaml.Node, error) {
	syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(d.Text), new(json.RawMessage)))
	if !broken {
		return parseJSON(d.Text), nil
	}
	if strings.EqualFold(filepath.Ext(d.name), ".json") && strings.TrimSpace(d.Text) != "" {
		return nil, invalid(d.name, 1+strings.Count(d.Text[:syntax.Offset-1], "\n"), "is not JSON: %v", syntax)
	}
	roots, err := parseYAML(d.Text)
	switch {
	case err != nil:
		return nil, d.locateSyntax(err)
	case len(roots) == 0:
		return nil, invalid(d.name, 0, "is empty; for a document with nothing in it, write {}")
	case len(roots) > 1:
		return nil, invalid(d.name, roots[1].Line, "a second document starts here, and a file takes one")
	}
	return roots[0], nil
}

// parseYAML returns the documents that are not empty.
func parseYAML(text string) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(roots) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

var yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// locateSyntax finds the first line by which the text fails in the same way. The
// parser itself gives the start of the block around a mistake, or no line at all.
func (d *Document) locateSyntax(err error) error {
	lines := strings.SplitAfter(d.Text, "\n")
	line := 1 + sort.Search(len(lines)-1, func(last int) bool {
		_, sooner := parseYAML(strings.Join(lines[:last+1], ""))
		return sooner != nil && sooner.Error() == err.Error()
	})
	return invalid(d.name, line, "is not YAML: %s%s",
		yamlPrefix.ReplaceAllString(err.Error(), ""), likelyFix(lines[max(line-2, 0)], lines[line-1]))
}

func likelyFix(previous, line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(previous+line, ":\u00a0"):
		return "; a colon on this line or the one before is followed by a no-break space, so type a plain one"
	case strings.HasPrefix(line, "```"):
		return "; take out the Markdown fence"
	case strings.ContainsAny(line, "*@`") || strings.Count(line, ": ") > 1:
		return `; put quotes around text that starts with * or @, or that holds ": "`
	}
	return ""
}

// parseJSON gives well-formed JSON as the tree that YAML would have.
func parseJSON(text string) *yaml.Node {
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	open := []*yaml.Node{{}}
	for line, counted := 1, int64(0); ; {
		token, err := tokens.Token()
		if err != nil {
			return open[0].Content[0]
		}
		line += strings.Count(text[counted:tokens.InputOffset()], "\n")
		counted = tokens.InputOffset()
		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Value = "null"
		}
		if _, quoted := token.(string); quoted {
			node.Tag = "!!str"
		}
		parent.Content = append(parent.Content, node)
	}
}
