package openai

import (
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// content is a delta's text: a string or, from Mistral and some gateways, a list of typed pieces.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return adapter.Decode(data, &c.text)
	}
	var pieces []struct {
		Type, Text        string
		Thinking, Summary json.RawMessage
	}
	if err := json.Unmarshal(data, &pieces); err != nil {
		return err
	}
	var text, thinking strings.Builder
	for _, piece := range pieces {
		switch piece.Type {
		case "text", "output_text", "":
			text.WriteString(piece.Text)
		case "thinking", "reasoning":
			thinking.WriteString(piece.Text + flatText(piece.Thinking) + flatText(piece.Summary))
		}
	}
	*c = content{text.String(), thinking.String()}
	return nil
}

// flatText is a string, or the text of a list of pieces.
func flatText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var pieces []struct{ Text string }
	_ = json.Unmarshal(value, &pieces) // reasoning of another shape is not worth the answer
	var joined strings.Builder
	for _, piece := range pieces {
		joined.WriteString(piece.Text)
	}
	return joined.String()
}
