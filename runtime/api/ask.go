package api

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
)

const (
	defaultReplyTimeout = 10 * time.Minute
	maxMessageParts     = 1000
)

// Ask commits a message, and returns without waiting for its answer.
func (s *Scope) Ask(ctx context.Context, target protocol.Target, ask protocol.Ask) (protocol.Accepted, error) {
	response, err := s.ask(ctx, target, ask, nil)
	if err != nil {
		return protocol.Accepted{}, err
	}
	return protocol.Accepted{ID: response.Reply.Message, Cursor: response.Reply.Cursor}, nil
}

// Reply commits a message, and waits for its run to end or park. Giving up cancels nothing.
func (s *Scope) Reply(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (protocol.Reply, error) {
	wait, err := replyTimeout(request)
	if err != nil {
		return protocol.Reply{}, err
	}
	response, err := s.ask(ctx, target, request.Ask, &wait)
	// The wait may have outlasted the token.
	if err = cmp.Or(err, s.svc.public(ctx, s.checkToken())); err != nil {
		return protocol.Reply{}, err
	}
	if s.asChatter(protocol.Messenger) {
		return s.chatterView().reply(*response.Reply), nil
	}
	return *response.Reply, nil
}

// ReplyEvents commits a message, and streams its run's events until Reply would return.
func (s *Scope) ReplyEvents(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (iter.Seq2[protocol.Event, error], error) {
	wait, err := replyTimeout(request)
	if err = cmp.Or(s.authorizeChat(ctx, protocol.Reader, target), err); err != nil {
		return nil, err
	}
	response, err := s.ask(ctx, target, request.Ask, nil)
	if err != nil {
		return nil, err
	}
	f, err := s.subscribe(ctx, target, protocol.EventQuery{After: response.Reply.Cursor})
	if err != nil {
		return nil, err
	}
	f.confine(response.Reply.Run, response.Number, time.Now().Add(wait))
	return f.events(ctx), nil
}

func replyTimeout(request protocol.ReplyRequest) (time.Duration, error) {
	switch {
	case request.Timeout == nil:
		return defaultReplyTimeout, nil
	case *request.Timeout >= 0:
		return request.Timeout.Duration(), nil
	}
	return 0, protocol.Errorf(protocol.InvalidRequest, "timeout: must be 0 seconds or more")
}

func (s *Scope) ask(
	ctx context.Context, target protocol.Target, ask protocol.Ask, wait *time.Duration,
) (conversation.Response, error) {
	texts, problems := textsOf(ask)
	plan.CheckOutput(ask.Output, &problems)
	err := cmp.Or(s.authorizeChat(ctx, protocol.Messenger, target), problems.Err(), s.svc.checkDiskSpace())
	if err != nil {
		return conversation.Response{}, s.plainError(protocol.Messenger, err)
	}
	if err := cmp.Or(s.requireFieldLevels(ctx, ask), s.checkSeed(ctx)); err != nil {
		return conversation.Response{}, err
	}
	if err := s.requireRoomForMessage(ctx, target, ask.ID); err != nil {
		return conversation.Response{}, s.plainError(protocol.Messenger, err)
	}
	if ask.ID == "" {
		ask.ID = "msg_" + hex.EncodeToString(randomBytes(12))
	}
	message := turn.Message{ID: ask.ID, Texts: texts, Sender: s.grant.Principal, Output: ask.Output}
	message.Vouched, message.Source = s.grant.Vouched, s.source
	request := conversation.Request{Op: conversation.Ask, Message: &message, Wait: wait, Seed: s.seed}
	if slices.ContainsFunc(ask.Parts, isAttachment) {
		response, err := s.askWithAttachments(ctx, target, ask.Parts, request)
		return response, s.plainError(protocol.Messenger, err)
	}
	return s.routeChat(ctx, target, request)
}

func textsOf(ask protocol.Ask) (texts []string, problems protocol.Problems) {
	if ask.ID != "" {
		if err := protocol.ValidateName("id", ask.ID); err != nil {
			problems = append(problems, err.Error())
		}
	}
	field := "content"
	if ask.Content != "" {
		texts = []string{ask.Content}
	}
	for i, part := range ask.Parts {
		if isAttachment(part) {
			continue
		}
		field, texts = "parts", append(texts, part.Content)
		if part.Type != protocol.TextPart {
			problems.Addf(fmt.Sprintf("parts[%d].type", i), "must be text, blob or file")
		}
	}
	switch whole := strings.Join(texts, ""); {
	case ask.Content != "" && len(ask.Parts) > 0:
		problems.Addf("content", "give content or parts, not both")
	case strings.TrimSpace(whole) == "" && !slices.ContainsFunc(ask.Parts, isAttachment):
		problems.Addf(field, "must have some text")
	case len(whole) > protocol.MaxMessageBytes:
		problems.Addf(field, "is %d bytes, and the limit is %d", len(whole), protocol.MaxMessageBytes)
	case len(texts) > maxMessageParts:
		problems.Addf(field, "there are %d, and the limit is %d", len(texts), maxMessageParts)
	case !utf8.ValidString(whole):
		problems.Addf(field, "must be valid UTF-8")
	}
	return texts, problems
}
