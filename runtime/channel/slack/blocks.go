package slack

import (
	"cmp"
	"slices"

	slackapi "github.com/slack-go/slack"

	"github.com/wardrikd/wardrik/runtime/channel"
)

// Slack's limits on the parts of a message, in characters. Each is cut to leave room for what counts double.
const (
	maxSectionRunes  = 1500
	maxSections      = 10
	maxStepRunes     = 120
	maxOptionRunes   = 70
	maxOptionValue   = 150
	maxNoteRunes     = 1000
	maxFallbackRunes = 300
)

const noteField = "note"

// content is a post's blocks, with the short text that notifications show.
func content(post channel.Post) slackapi.MsgOption {
	var blocks []slackapi.Block
	if post.Markdown != "" {
		blocks = append(blocks, slackapi.NewMarkdownBlock("", defuse(post.Markdown)))
	}
	for section := range slices.Chunk([]rune(clip(post.Text, maxSections*maxSectionRunes)), maxSectionRunes) {
		blocks = append(blocks, slackapi.NewSectionBlock(plain(string(section)), nil, nil))
	}
	if post.Code != "" {
		blocks = append(blocks, slackapi.NewRichTextBlock("", &slackapi.RichTextPreformatted{
			Type:     slackapi.RTEPreformatted,
			Elements: []slackapi.RichTextSectionElement{slackapi.NewRichTextSectionTextElement(post.Code, nil)},
		}))
	}
	footer := cmp.Or(post.Footer, post.Step)
	if footer != "" {
		blocks = append(blocks, slackapi.NewContextBlock("", plain(clip(footer, maxSectionRunes))))
	}
	if post.AsksNote {
		field := slackapi.NewPlainTextInputBlockElement(nil, noteField)
		field.MaxLength = maxNoteRunes
		input := slackapi.NewInputBlock(noteField, plain("A note for the agent"), nil, field)
		input.Optional = true
		blocks = append(blocks, input)
	}
	if len(post.Controls) > 0 {
		blocks = append(blocks, controls(post))
	}
	fallback := defuse(clip(cmp.Or(post.Markdown, post.Text, footer), maxFallbackRunes))
	return slackapi.MsgOptionCompose(slackapi.MsgOptionBlocks(blocks...), slackapi.MsgOptionText(fallback, true))
}

func controls(post channel.Post) slackapi.Block {
	var elements []slackapi.BlockElement
	for _, control := range post.Controls {
		if control.Options != nil {
			elements = append(elements, menu(control))
			continue
		}
		button := slackapi.NewButtonBlockElement(string(control.Kind), control.Value, plain(control.Label))
		button.Style = map[channel.Kind]slackapi.Style{
			channel.Approve: slackapi.StylePrimary, channel.Deny: slackapi.StyleDanger,
		}[control.Kind]
		elements = append(elements, button)
	}
	return slackapi.NewActionBlock(post.Key, elements...)
}

func menu(control channel.Control) slackapi.BlockElement {
	var options []*slackapi.OptionBlockObject
	for _, value := range control.Options {
		if len(value) <= maxOptionValue {
			options = append(options, slackapi.NewOptionBlockObject(value, plain(clip(value, maxOptionRunes)), nil))
		}
	}
	return slackapi.NewOptionsSelectBlockElement(slackapi.OptTypeStatic, plain(control.Label), string(control.Kind),
		options...)
}

func plain(text string) *slackapi.TextBlockObject {
	return slackapi.NewTextBlockObject(slackapi.PlainTextType, text, false, false)
}

func clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
