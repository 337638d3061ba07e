package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// takeDecisions asks about what waits now, which may be less than an event said.
func (c *chat) takeDecisions(ctx context.Context) error {
	now, err := c.api.Read(ctx, c.target)
	if err != nil {
		return err
	}
	for _, interrupt := range now.Interrupts {
		describeInterrupt(c.term.note, interrupt)
		if interrupt.Reason == protocol.NeedsSignIn {
			err = c.showSignIn(ctx, interrupt)
		} else {
			err = c.takeDecision(ctx, interrupt)
		}
		switch protocol.TypeOf(err) {
		case protocol.Conflict:
			c.term.note("[it no longer waits: someone else decided first, or it timed out]")
		case protocol.Forbidden:
			c.term.note("[this token may not decide, so the chat waits for someone who may]")
		default:
			if err != nil {
				return err
			}
		}
	}
	c.parked = false
	return nil
}

// takeDecision has no default, so that a stray Enter decides nothing.
func (c *chat) takeDecision(ctx context.Context, interrupt protocol.Interrupt) error {
	for {
		line, err := c.term.prompt(ctx, "Approve? [y, or n and a reason] ")
		if err != nil {
			return err
		}
		// Only a bare yes approves: "yes, but make it 20" would run the call as it stands.
		word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		word = strings.ToLower(strings.TrimRight(word, ",.:"))
		switch {
		case (word == "y" || word == "yes") && reason == "":
			_, err = c.api.Approve(ctx, c.target, interrupt.ID, "")
			return err
		case word == "n" || word == "no":
			_, err = c.api.Deny(ctx, c.target, interrupt.ID, reason)
			return err
		case word == "edit" && json.Valid([]byte(reason)):
			_, err = c.api.Decide(ctx, c.target, []protocol.Decision{
				{ID: interrupt.ID, Decision: protocol.Approve, Arguments: new(json.RawMessage(reason))},
			})
			if protocol.TypeOf(err) != protocol.InvalidRequest {
				return err
			}
			c.term.note("[%v]", err)
		case interrupt.Reason == protocol.ToolApproval:
			c.term.note(`[to approve with other arguments, type edit and all of them, as in: edit {"amount": 90}]`)
		}
	}
}

func (c *chat) showSignIn(ctx context.Context, interrupt protocol.Interrupt) error {
	link, err := c.api.Authorization(ctx, c.target, interrupt.ID)
	if err != nil {
		return err
	}
	c.term.note("Sign in at %s", link.URL)
	if link.Code != "" {
		c.term.note("and enter the code %s", link.Code)
	}
	return nil
}
