package check

import (
	"regexp"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

var deliveryID = regexp.MustCompile(`delivery-\d+`)

// messages: each acknowledged message and delivery is in its log once, after all
// that were acknowledged before it was sent.
func messages(h *history.History, fail report) {
	for kind, identify := range map[history.Kind]func(history.Event) string{
		history.Ask: func(e history.Event) string {
			if strings.HasPrefix(e.ID, "msg_") || strings.HasPrefix(e.ID, "call_") { // a trigger's, or a parent's
				return ""
			}
			return e.ID
		},
		history.Deliver: func(e history.Event) string { return deliveryID.FindString(e.Text) },
	} {
		wanted, effects := intents(h, kind), map[subject]int{}
		for _, agent := range h.Agents {
			var latest string // of the messages so far, the last to be sent
			var latestSent time.Duration
			for _, e := range agent.Log {
				if e.Type != protocol.EventMessageCreated || identify(e) == "" {
					continue
				}
				s := subject{agent: agent.ID, key: identify(e)}
				effects[s]++
				i := wanted[s]
				if i.acknowledged != 0 && i.acknowledged < latestSent {
					fail("%s has %s after %s, which was sent once it had been acknowledged", agent.ID, s.key, latest)
				}
				if i.sent > latestSent {
					latest, latestSent = s.key, i.sent
				}
			}
		}
		once(string(kind), wanted, effects, fail)
	}
}

// decisions: each acknowledged decision is in its log once, and no interrupt has two.
// No more runs are cancelled than clients asked for.
func decisions(h *history.History, fail report) {
	cancels := map[string]int{}
	for _, op := range h.Ops {
		if op.Kind == history.Cancel && op.Outcome != history.Refused {
			cancels[op.Agent]++
		}
	}
	effects := map[subject]int{}
	for _, agent := range h.Agents {
		verdicts, cancelled := map[string]string{}, 0
		for _, e := range agent.Log {
			switch {
			case e.Type == protocol.EventRunCancelled && e.Status == "cancelled":
				cancelled++
			case e.Type == protocol.EventInterruptResolved:
				if earlier := verdicts[e.ID]; earlier != "" && earlier != e.Status {
					fail("%s of %s was %s, and then %s", e.ID, agent.ID, earlier, e.Status)
				}
				verdicts[e.ID] = e.Status
				effects[subject{agent.ID, e.ID, e.Status}]++
			}
		}
		if cancelled > cancels[agent.ID] {
			fail("%d requests cancelled %d runs of %s", cancels[agent.ID], cancelled, agent.ID)
		}
	}
	once("decision", intents(h, history.Decide), effects, fail)
}

// acts: a request that no client repeats is audited once, however often nodes resent it.
func acts(h *history.History, fail report) {
	for kind, audited := range map[history.Kind]protocol.EventType{
		history.Mint: "wardrik.token.created", history.Store: "wardrik.secret.set",
	} {
		effects := map[subject]int{}
		for _, act := range h.Audit {
			if act.Type == audited {
				effects[subject{key: act.Name}]++
			}
		}
		once(string(kind), intents(h, kind), effects, fail)
	}
}
