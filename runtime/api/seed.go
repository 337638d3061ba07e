package api

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/model"
)

// These bound a seed, which is stored in one step with its first message.
const (
	maxSeedMessages = 1000
	maxSeedBytes    = 2 << 20
)

// Seeding returns a Scope whose message, if it begins a named conversation, gives it that history and that life.
// Only the texts of the user's and the assistant's messages are kept.
func (s *Scope) Seeding(history []protocol.Message, life time.Duration) *Scope {
	seeding := *s
	seeding.seed = &conversation.Seed{Life: life}
	for _, message := range history {
		role := model.User
		if message.Role == string(model.Assistant) {
			role = model.Assistant
		}
		if text := message.Text(); text != "" {
			parts := []model.Part{{Kind: model.Text, Text: text}}
			seeding.seed.History = append(seeding.seed.History, model.Message{Role: role, Parts: parts})
		}
	}
	return &seeding
}

func (s *Scope) checkSeed(ctx context.Context) error {
	if s.seed == nil {
		return nil
	}
	size := 0
	for _, message := range s.seed.History {
		size += len(message.Parts[0].Text)
	}
	if len(s.seed.History) > maxSeedMessages || size > maxSeedBytes {
		return protocol.Errorf(protocol.InvalidRequest,
			"messages: the history has %d messages and %d bytes, and the limits are %d and %d",
			len(s.seed.History), size, maxSeedMessages, maxSeedBytes)
	}
	return s.requireLevel(ctx, capability.Level2, "a conversation that begins with a history")
}
