package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/wardrikd/wardrik/protocol"
)

// maxNodes bounds what aliases of aliases can cost.
const maxNodes = 200_000

// converter writes a tree as JSON, and records the line of each field.
type converter struct {
	*Document
	json  []byte
	nodes int
}

func (c *converter) visit(node *yaml.Node, depth int) (*yaml.Node, error) {
	c.nodes++
	if c.nodes > maxNodes || len(c.json) > protocol.MaxBodyBytes {
		return nil, invalid(c.name, node.Line, "the document has grown too large")
	}
	if depth > protocol.MaxJSONDepth {
		return nil, invalid(c.name, node.Line, "is nested more than %d levels deep", protocol.MaxJSONDepth)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

func (c *converter) value(node *yaml.Node, path string, depth int) error {
	node, err := c.visit(node, depth)
	switch {
	case err != nil:
		return err
	case node.Kind == yaml.MappingNode:
		return c.object(node, path, depth)
	case node.Kind == yaml.ScalarNode:
		return c.scalar(node)
	}
	c.json = append(c.json, '[')
	for i, item := range node.Content {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		inner := fmt.Sprintf("%s[%d]", path, i)
		c.lines[inner] = item.Line
		if err := c.value(item, inner, depth+1); err != nil {
			return err
		}
	}
	c.json = append(c.json, ']')
	return nil
}

func (c *converter) object(node *yaml.Node, path string, depth int) error {
	members, err := c.members(node, depth)
	if err != nil {
		return err
	}
	c.json = append(c.json, '{')
	for i, m := range members {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		inner := strings.TrimPrefix(path+"."+m.key.Value, ".")
		c.lines[inner] = m.key.Line
		c.lines[fmt.Sprintf("%s[%q]", path, m.key.Value)] = m.key.Line // how the API spells an odd key
		key, _ := json.Marshal(m.key.Value)
		c.json = append(append(c.json, key...), ':')
		if err := c.value(m.value, inner, depth+1); err != nil {
			return err
		}
	}
	c.json = append(c.json, '}')
	return nil
}

type member struct{ key, value *yaml.Node }

// members lists a mapping's own keys, repeats and all, and then those that it takes from others with <<.
func (c *converter) members(node *yaml.Node, depth int) (members []member, err error) {
	var merged []*yaml.Node
	has := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key, err := c.visit(node.Content[i], depth)
		switch value := node.Content[i+1]; {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, invalid(c.name, key.Line, "a key must be text; put quotes around text that starts with { or [")
		case key.ShortTag() != "!!merge":
			members, has[key.Value] = append(members, member{key, value}), true
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		if other, err = c.visit(other, depth+1); err != nil {
			return nil, err
		}
		if other.Kind != yaml.MappingNode {
			return nil, invalid(c.name, other.Line, "<< takes a mapping, or a list of them")
		}
		inherited, err := c.members(other, depth+1)
		if err != nil {
			return nil, err
		}
		for _, m := range inherited {
			if !has[m.key.Value] {
				members, has[m.key.Value] = append(members, m), true
			}
		}
	}
	return members, nil
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]`)

func (c *converter) scalar(node *yaml.Node) error {
	var value any = node.Value
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp":
	case "!!null", "!!bool", "!!int", "!!float":
		if leadingZero.MatchString(node.Value) {
			return invalid(c.name, node.Line,
				"%s could be octal or decimal; leave out the zero, or put quotes around text", node.Value)
		}
		if err := node.Decode(&value); err != nil {
			return invalid(c.name, node.Line, "%.40q is not a %s", node.Value, tag)
		}
	default:
		return invalid(c.name, node.Line, "the tag %.40q means nothing here; put quotes around text that starts with !",
			tag)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return invalid(c.name, node.Line, "%s is not a finite number; where there may be no limit, write infinity",
			node.Value)
	}
	c.json = append(c.json, text...)
	return nil
}

// YAML writes value so that Read gives it back.
func YAML(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	root := parseJSON(string(text))
	quoteFragileText(root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(root)
	return out.String(), err
}

// quoteFragileText chooses the one style in which escapes work, and white space at the start is safe.
func quoteFragileText(node *yaml.Node) {
	invisible := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if strings.ContainsFunc(node.Value, invisible) || strings.TrimLeft(node.Value, " \n") != node.Value ||
		node.Value == "<<" {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, inner := range node.Content {
		quoteFragileText(inner)
	}
}
