package channel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxCardArguments is the most bytes of arguments that a card shows. Nobody approves what they were not shown.
const maxCardArguments = 8000

func fitsCard(interrupt protocol.Interrupt) bool {
	return len(visible(interrupt.Arguments)) <= maxCardArguments
}

// visible is the same JSON, with an escape for each character that shows nothing or reorders its neighbours.
func visible(arguments json.RawMessage) string {
	var text strings.Builder
	for _, r := range string(arguments) {
		if r <= unicode.MaxASCII || unicode.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// showCards gives each interrupt that waits a card, and each card whose interrupt no longer waits its outcome.
// It works from the head, as of position, since a subagent's decisions are not in this conversation's log.
func (t *thread) showCards(ctx context.Context, head rows.Head, position fsm.Position) error {
	var cards []rows.Card
	r := t.reader()
	r.Scan(fsm.Prefix(t.c.Card("")), func(key string, row fsm.Row) bool {
		var card rows.Card
		r.Decode(key, row, &card)
		cards = append(cards, card)
		return true
	})
	if r.Err() != nil {
		return r.Err()
	}
	waiting := head.Interrupts()
	for _, card := range cards {
		if !slices.ContainsFunc(waiting, func(i protocol.Interrupt) bool { return i.ID == card.Interrupt.ID }) {
			if err := t.closeCard(ctx, card); err != nil {
				return err
			}
		}
	}
	for _, interrupt := range waiting {
		if err := t.openCard(ctx, head, interrupt, position); err != nil {
			return err
		}
	}
	return nil
}

func cardOf(interrupt protocol.Interrupt) Post {
	post := Post{Key: "card:" + interrupt.ID, Text: interrupt.Message}
	if interrupt.Name != "" {
		post.Text = interrupt.Name + "\n" + post.Text
	}
	if interrupt.Agent != "" {
		post.Text += fmt.Sprintf("\nThe subagent %s asks this.", interrupt.Agent)
	}
	showArguments(&post, interrupt.Arguments)
	return post
}

func showArguments(post *Post, arguments json.RawMessage) {
	post.Code = visible(arguments)
	if len(post.Code) > maxCardArguments {
		post.Code = "(The arguments are too long to show here. The dashboard has them.)"
	}
}

func (t *thread) openCard(
	ctx context.Context, head rows.Head, interrupt protocol.Interrupt, position fsm.Position,
) error {
	post := cardOf(interrupt)
	if _, sent := t.shown[post.Key]; sent || t.row.Posts[post.Key].ID != "" {
		return nil
	}
	deny := button(Deny, "Deny", t.c, interrupt.ID)
	switch {
	case interrupt.Reason == protocol.NeedsSignIn:
		post.Controls = []Control{button(SignIn, "Get my sign-in link", t.c, interrupt.ID), deny}
		post.Footer = "Only " + head.Run.Sender + " is given the link."
	case fitsCard(interrupt):
		post.AsksNote, post.Controls = true, []Control{button(Approve, "Approve", t.c, interrupt.ID), deny}
	default:
		post.AsksNote, post.Controls = true, []Control{deny}
	}
	card := rows.Card{Interrupt: interrupt, After: eventlog.End(position).Encode()}
	if err := t.save(ctx, func(tx *rows.Tx, _ *rows.Thread) { tx.Save(t.c.Card(interrupt.ID), card) }); err != nil {
		return err
	}
	return t.put(ctx, post)
}

func (t *thread) closeCard(ctx context.Context, card rows.Card) error {
	post := cardOf(card.Interrupt)
	decision, err := t.decisionOn(ctx, card)
	if err != nil {
		return err
	}
	post.Footer = "This no longer waits for a decision."
	if decision != nil {
		verb := map[protocol.Verdict]string{protocol.Approved: "Approved", protocol.Rejected: "Denied"}
		post.Footer = verb[decision.Decision] + " by " + decision.ResolvedBy.ID
		if decision.Arguments != nil {
			post.Footer += ", who changed the arguments to these"
			showArguments(&post, *decision.Arguments)
		}
		if remark := cmp.Or(decision.Note, decision.Reason); remark != "" {
			post.Footer += ": " + remark
		}
	}
	if err := t.put(ctx, post); err != nil {
		return err
	}
	delete(t.shown, post.Key)
	return t.save(ctx, func(tx *rows.Tx, row *rows.Thread) {
		tx.Delete(t.c.Card(card.Interrupt.ID))
		delete(row.Posts, post.Key)
	})
}

// decisionOn returns nil if the interrupt ended without one, as when its run was cancelled.
func (t *thread) decisionOn(ctx context.Context, card rows.Card) (*protocol.EventData, error) {
	asker := askerOf(t.reader(), t.c, card.Interrupt).Target()
	for query := (protocol.EventQuery{After: card.After}); ; {
		page, err := t.API.As(access.Root()).Events(ctx, asker, query)
		if lasting(err) != nil || err == nil && len(page.Events) == 0 {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, event := range page.Events {
			if event.Type == protocol.EventInterruptResolved && event.Subject == "interrupts/"+card.Interrupt.ID {
				data, err := event.Decode()
				return &data, err
			}
		}
		query.After = page.Next
	}
}
