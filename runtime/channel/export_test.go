package channel

import "context"

const MaxNotices = maxNotices

func Drain(
	ctx context.Context, h *Hub, prefix string, atOnce int, groupOf func(string) string,
	work func(context.Context, string) error,
) {
	h.drain(ctx, backlog{prefix: prefix, atOnce: atOnce, groupOf: groupOf}, work)
}
