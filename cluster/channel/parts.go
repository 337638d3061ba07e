package channel

import "errors"

// ErrPartRefused ends a call whose caller had no room for a part.
var ErrPartRefused = errors.New("the caller refused a part")

// partsLimit is the backlog at which parts are refused. It leaves calls room, however many parts there are.
const partsLimit = outboxLimit / 2

// takePart gives a part to its caller. It holds the lock meanwhile, so that none comes after the call has returned.
func (s *session) takePart(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := s.awaited[f.call]
	if call.part == nil || call.part(f.body) {
		return
	}
	delete(s.awaited, f.call)
	s.out.putNow(frame{kind: kindCancel, call: f.call})
	call.reply <- f
}

// partSender is the Part of a request that has arrived.
func (s *session) partSender(request frame) func([]byte) bool {
	if request.kind != kindRequestParts {
		return nil
	}
	return func(body []byte) bool { return s.out.offer(frame{kind: kindPart, call: request.call, body: body}) }
}

// offer queues a part if there is room, and never waits.
func (o *outbox) offer(f frame) bool {
	o.mu.Lock()
	if len(o.waiting)+len(f.body) > partsLimit {
		o.mu.Unlock()
		return false
	}
	o.appendAndUnlock(f)
	return true
}
