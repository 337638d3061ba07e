package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/wardrikd/wardrik/runtime/channel"
)

const (
	// clockSlack is how far Slack's clock may be behind a node's.
	clockSlack = 5 * time.Minute
	pageSize   = 200
	maxPages   = 20
)

// send makes a call with a post's blocks. If Slack rejects those, the same goes again with its Markdown as plain text.
func (w *workspace) send(
	ctx context.Context, method string, post channel.Post, try func(context.Context, slackapi.MsgOption) error,
) error {
	attempt := func(ctx context.Context) error { return try(ctx, content(post)) }
	err := w.call(ctx, method, attempt)
	if slices.Contains(badBlocks, codeOf(err)) && post.Markdown != "" {
		post.Markdown, post.Text = "", post.Markdown+post.Text
		err = w.call(ctx, method, attempt)
	}
	return err
}

func (w *workspace) Post(ctx context.Context, at channel.Place, post channel.Post) (id string, err error) {
	err = w.send(ctx, "chat.postMessage", post, func(ctx context.Context, content slackapi.MsgOption) (err error) {
		// Unfurling would have Slack fetch any address that a model was talked into writing.
		_, id, err = w.api.PostMessageContext(ctx, at.Room, content, inThread(at),
			slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl(),
			slackapi.MsgOptionMetadata(slackapi.SlackMetadata{
				EventType: "wardrik_post", EventPayload: map[string]any{"key": post.Key},
			}))
		return err
	})
	return id, err
}

func inThread(at channel.Place) slackapi.MsgOption {
	if at.Thread == "" {
		return slackapi.MsgOptionCompose()
	}
	return slackapi.MsgOptionTS(at.Thread)
}

func (w *workspace) Edit(ctx context.Context, at channel.Place, id string, post channel.Post) error {
	return w.send(ctx, "chat.update", post, func(ctx context.Context, content slackapi.MsgOption) error {
		_, _, _, err := w.api.UpdateMessageContext(ctx, at.Room, id, content)
		return err
	})
}

func (w *workspace) Delete(ctx context.Context, at channel.Place, id string) error {
	return w.call(ctx, "chat.delete", func(ctx context.Context) error {
		_, _, err := w.api.DeleteMessageContext(ctx, at.Room, id)
		return err
	})
}

func (w *workspace) Whisper(ctx context.Context, at channel.Place, user string, post channel.Post) error {
	return w.send(ctx, "chat.postEphemeral", post, func(ctx context.Context, content slackapi.MsgOption) error {
		_, err := w.api.PostEphemeralContext(ctx, at.Room, user, content, inThread(at))
		return err
	})
}

// Find knows a post by its metadata. A stream starts with none, and is known by the block that has its button.
func (w *workspace) Find(
	ctx context.Context, self channel.Identity, at channel.Place, key string, since time.Time,
) (string, error) {
	oldest, cursor := strconv.FormatInt(since.Add(-clockSlack).Unix(), 10), ""
	for range maxPages {
		messages, next, err := w.page(ctx, at, oldest, cursor)
		for _, message := range messages {
			marked := slices.ContainsFunc(message.Blocks.BlockSet, func(b slackapi.Block) bool { return b.ID() == key })
			if message.User == self.Bot && (marked || message.Metadata.EventPayload["key"] == key) {
				return message.Timestamp, nil
			}
		}
		if err != nil || next == "" {
			return "", err
		}
		cursor = next
	}
	return "", nil
}

func (w *workspace) page(
	ctx context.Context, at channel.Place, oldest, cursor string,
) (messages []slackapi.Message, next string, err error) {
	if at.Thread != "" {
		err = w.call(ctx, "conversations.replies", func(ctx context.Context) (err error) {
			query := &slackapi.GetConversationRepliesParameters{
				ChannelID: at.Room, Timestamp: at.Thread, Oldest: oldest, Cursor: cursor, Limit: pageSize,
				IncludeAllMetadata: true,
			}
			messages, _, next, err = w.api.GetConversationRepliesContext(ctx, query)
			return err
		})
		return messages, next, err
	}
	err = w.call(ctx, "conversations.history", func(ctx context.Context) error {
		history, err := w.api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{
			ChannelID: at.Room, Oldest: oldest, Cursor: cursor, Limit: pageSize, IncludeAllMetadata: true,
		})
		if err == nil {
			messages, next = history.Messages, history.ResponseMetaData.NextCursor
		}
		return err
	})
	return messages, next, err
}

// StartStream never waits out a rate limit: few streams may start in a minute, and a post can do the same at once.
func (w *workspace) StartStream(
	ctx context.Context, self channel.Identity, at channel.Place, user string, post channel.Post,
) (id string, err error) {
	const method = "chat.startStream"
	if w.limitedFor(method) > 0 || w.limitedFor("chat.stopStream") > 0 {
		return "", channel.ErrNoStream
	}
	chunks := append([]slackapi.StreamChunk{slackapi.NewBlocksChunk(controls(post))}, growth(channel.Post{}, post)...)
	err = w.once(ctx, method, func(ctx context.Context) (err error) {
		_, id, err = w.api.StartStreamContext(ctx, at.Room, inThread(at), slackapi.MsgOptionChunks(chunks...),
			slackapi.MsgOptionRecipientTeamID(self.Workspace), slackapi.MsgOptionRecipientUserID(user))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%w: %w", channel.ErrNoStream, err)
	}
	return id, nil
}

// Extend gives the stream up on any failure, since text that is appended twice would show twice.
func (w *workspace) Extend(ctx context.Context, at channel.Place, id string, from, to channel.Post) error {
	chunks := growth(from, to)
	if len(chunks) == 0 {
		return nil
	}
	err := w.call(ctx, "chat.appendStream", func(ctx context.Context) error {
		_, _, err := w.api.AppendStreamContext(ctx, at.Room, id, slackapi.MsgOptionChunks(chunks...))
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", channel.ErrNoStream, err)
	}
	return nil
}

// EndStream accepts a stream that has ended already, as Slack ends each after about five minutes.
func (w *workspace) EndStream(ctx context.Context, at channel.Place, id string) error {
	err := w.call(ctx, "chat.stopStream", func(ctx context.Context) error {
		_, _, err := w.api.StopStreamContext(ctx, at.Room, id)
		return err
	})
	over := []string{"message_not_in_streaming_state", "stopped_by_user"}
	if slices.Contains(over, codeOf(err)) || errors.Is(err, channel.ErrRefused) {
		return nil
	}
	return err
}

func growth(from, to channel.Post) (chunks []slackapi.StreamChunk) {
	if from.Step != to.Step {
		step := slackapi.NewTaskUpdateChunk("step", clip(defuse(to.Step), maxStepRunes))
		step.Status = slackapi.TaskCardStatusInProgress
		chunks = append(chunks, step)
	}
	if added := to.Markdown[len(from.Markdown):]; added != "" {
		chunks = append(chunks, slackapi.NewMarkdownTextChunk(defuse(added)))
	}
	return chunks
}
