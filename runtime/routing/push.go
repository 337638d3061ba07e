package routing

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// push is tail, with the news in parts until the caller falls behind.
var push = method[conversation.TailRequest, conversation.Tail]{"push/1", servePush}

func servePush(host *conversation.Host, ctx context.Context, ask conversation.TailRequest) (conversation.Tail, error) {
	send := cluster.PartSender(ctx)
	if send == nil {
		return conversation.Tail{}, errors.New("the caller takes no parts")
	}
	var part []byte
	return host.Push(ctx, ask, func(news conversation.Tail) bool {
		var err error
		part, err = appendPart(part[:0], news)
		return err == nil && send(part)
	})
}

// Follow is [conversation.Host.Push] on the owner of a conversation. What it returns comes after all that take was
// given. An owner that may be too old to push returns its first news.
func (r *Router) Follow(
	ctx context.Context, of cluster.Member, ask conversation.TailRequest, take func(conversation.Tail) bool,
) (last conversation.Tail, err error) {
	if host := r.current.Load(); host != nil && host.Incarnation() == of.Incarnation {
		return host.Push(ctx, ask, take)
	}
	if r.node.Level() < capability.Level2 {
		ask.Wait = true
		return r.Tail(ctx, of, ask)
	}
	payload, err := rows.Encode(ask)
	if err != nil {
		return last, err
	}
	var malformed error
	payload, err = r.node.CallInParts(ctx, of, push.name, payload, func(part []byte) bool {
		var news conversation.Tail
		news, malformed = parsePart(part)
		return malformed == nil && take(news)
	})
	switch {
	case errors.Is(err, cluster.ErrPartRefused):
		return last, malformed
	case err != nil:
		return last, err
	}
	err = json.Unmarshal(payload, &last)
	return last, err
}

// A part is the lengths of the text and the reasoning, those two, and then the JSON of the reports if there are any.
const partHeader = 4 + 4

func appendPart(part []byte, news conversation.Tail) ([]byte, error) {
	part = binary.BigEndian.AppendUint32(part, uint32(len(news.Text)))
	part = binary.BigEndian.AppendUint32(part, uint32(len(news.Reasoning)))
	part = append(append(part, news.Text...), news.Reasoning...)
	if len(news.Reports) == 0 {
		return part, nil
	}
	reports, err := rows.Encode(news.Reports)
	return append(part, reports...), err
}

var errShortPart = errors.New("a part of the news is cut short")

func parsePart(part []byte) (conversation.Tail, error) {
	if len(part) < partHeader {
		return conversation.Tail{}, errShortPart
	}
	text, rest := uint64(binary.BigEndian.Uint32(part)), part[partHeader:]
	both := text + uint64(binary.BigEndian.Uint32(part[4:]))
	if both > uint64(len(rest)) {
		return conversation.Tail{}, errShortPart
	}
	news := conversation.Tail{Text: string(rest[:text]), Reasoning: string(rest[text:both])}
	if len(rest[both:]) == 0 {
		return news, nil
	}
	var reports []conversation.Report
	err := json.Unmarshal(rest[both:], &reports)
	news.Reports = reports
	return news, err
}
