package adapter

import (
	"errors"

	"github.com/wardrikd/wardrik/runtime/model"
)

// bytesPerToken is about right for English and for JSON.
const bytesPerToken = 4

// unreadTokens stands for an event too large to read. It is about the most that a model
// writes in one answer: by its bytes, one broken stream would spend a whole budget.
const unreadTokens = 128_000

// tally follows how much a model has written, and whether the provider's count has kept up.
type tally struct {
	bytes int
	// reported is what the provider had counted when the latest bytes came.
	reported int64
}

func tokensIn(bytes int) int64 { return int64((bytes + bytesPerToken - 1) / bytesPerToken) }

// estimate fills in the usage that the provider did not report, for a call that ended with err.
func estimate(resp *model.Response, conn *Conn, written tally, err error) {
	if !conn.taken || turnedAway(err) && written.bytes == 0 {
		return
	}
	if resp.Usage.Input == 0 {
		resp.Usage.Input, resp.Estimated = conn.attached.tokensBeside(conn.sent), true
	}
	if errors.Is(err, errEventTooLarge) {
		written = tally{bytes: written.bytes + unreadTokens*bytesPerToken, reported: resp.Usage.Output}
	}
	// A stream that breaks off may have been counted only at its start.
	stale := resp.Usage.Output == 0 || err != nil && resp.Usage.Output == written.reported
	if output := tokensIn(written.bytes); stale && output > resp.Usage.Output {
		resp.Usage.Output, resp.Estimated = output, true
	}
}

// turnedAway reports whether err is the provider's own error, which some send as a stream's first event.
func turnedAway(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.inStream
}
