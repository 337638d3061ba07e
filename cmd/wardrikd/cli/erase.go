package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const erasurePoll = 500 * time.Millisecond

type eraseCommand struct {
	Owner  string `arg:"" optional:"" help:"An org such as acme, or a person such as acme/@maria."`
	Follow string `placeholder:"ID" env:"-" help:"Show the progress of an erasure that has begun, and begin none."`
	List   bool   `env:"-" help:"List the erasures that are pending, or were done in the last 30 days."`
	NoWait bool   `env:"-" help:"Return at once. The cluster goes on with it."`
	yesFlag
	clientFlags
}

func (*eraseCommand) Help() string {
	return `Removes their agents, the conversations that they began, and their tokens, sign-ins and secrets, from every
node's files and the bucket. It cannot be undone, so run "wardrikd export" first if they want their data.

	wardrikd erase acme/@maria`
}

func (c *eraseCommand) Run(ctx context.Context, term console, api *client.Client) error {
	switch {
	case c.List && c.Owner == "" && c.Follow == "":
		return listErasures(ctx, term, api)
	case c.List || (c.Owner == "") == (c.Follow == ""):
		return failure(exitUsage, "give one of these: an owner such as acme/@maria, --follow or --list")
	}
	e, err := c.begin(ctx, term, api)
	if err != nil {
		return err
	}
	if !c.NoWait {
		if e, err = followErasure(ctx, term, api, e); err != nil {
			return fmt.Errorf("%w\nThe erasure goes on. To follow it: wardrikd erase --follow %s", err, e.ID)
		}
	}
	return term.result(e, func() {
		if e.Status != protocol.ErasureDone {
			term.say("Erasing %s as %s: %s.", e.Owner, e.ID, erasureProgress(e))
			return
		}
		if e.Removed == (protocol.Erased{}) && len(e.Shared)+e.Unlisted == 0 {
			term.say("Found no tokens, agents, conversations or files of %s. Check the spelling.", e.Owner)
			return
		}
		term.say("Erased %s (%s).", e.Owner, erased(e.Removed))
		if len(e.Shared) > 0 {
			term.say("Their words stay in these conversations, which others share:")
			list(term, e.Shared, "", row{"AGENT", "CONVERSATION"}, func(t protocol.Target) row {
				return row{string(t.Agent), t.Conversation}
			})
		}
		if e.Unlisted > 0 {
			term.say("Shared conversations that are not listed here: %d.", e.Unlisted)
		}
	})
}

func (c *eraseCommand) begin(ctx context.Context, term console, api *client.Client) (protocol.Erasure, error) {
	if c.Follow != "" {
		return api.Erasure(ctx, c.Follow)
	}
	if err := c.confirm(ctx, term, "Erase all that %s has, for good?", c.Owner); err != nil {
		return protocol.Erasure{}, err
	}
	return api.Erase(ctx, c.Owner)
}

func listErasures(ctx context.Context, term console, api *client.Client) error {
	all, err := allPages(func(page protocol.Page) ([]protocol.Erasure, *string, error) {
		got, err := api.Erasures(ctx, page)
		return got.Erasures, got.Next, err
	})
	if err != nil {
		return err
	}
	return term.result(fields{"erasures": all}, func() {
		header := row{"ID", "OWNER", "REQUESTED", "STATUS", "STEP", "WAITING-FOR"}
		list(term, all, "There are no erasures.", header, func(e protocol.Erasure) row {
			return row{e.ID, e.Owner, moment(e.RequestedAt), e.Status, e.Step, strings.Join(e.WaitingFor, ",")}
		})
	})
}

// followErasure returns the last that it heard, also with an error.
func followErasure(ctx context.Context, term console, api *client.Client, e protocol.Erasure) (protocol.Erasure, error) {
	progress := term.progress()
	defer progress.end()
	for e.Status != protocol.ErasureDone {
		progress.update("%s", erasureProgress(e))
		select {
		case <-time.After(erasurePoll):
		case <-ctx.Done():
			return e, ctx.Err()
		}
		latest, err := api.Erasure(ctx, e.ID)
		if err != nil {
			return e, err
		}
		e = latest
	}
	return e, nil
}

func erasureProgress(e protocol.Erasure) string {
	text := fmt.Sprintf("clearing %s (%s)", e.Step, erased(e.Removed))
	if len(e.WaitingFor) > 0 {
		text += ", waiting for " + strings.Join(e.WaitingFor, ", ")
	}
	return text
}

func erased(n protocol.Erased) string {
	return fmt.Sprintf("tokens: %d, agents: %d, other conversations: %d, other files: %d",
		n.Tokens, n.Agents, n.Conversations, n.Files)
}
