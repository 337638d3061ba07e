package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type tokenCreateCommand struct {
	Name      string          `arg:"" help:"What it is for."`
	Role      []protocol.Role `required:"" enum:"reader,messenger,approver,definer,worker,owner,chatter" placeholder:"ROLE" help:"What it may do: ${enum}."`
	Resource  []string        `required:"" placeholder:"PATTERN" help:"What it reaches, such as 'acme/*', 'acme/agent/triage' or '*'."`
	ExpiresIn *lifetime       `placeholder:"TIME" help:"How long it lasts, such as 12h or 30d (default: 90d)."`
	Principal string          `placeholder:"ID" help:"Whom it acts as, such as acme/@maria (default: the caller)."`
	clientFlags
}

func (tokenCreateCommand) Help() string {
	return `It prints only the token, which is never shown again.

	wardrikd token create shop --role messenger,reader --resource 'acme/*' --expires-in 30d`
}

// lifetime is a duration that may also be in days.
type lifetime protocol.Seconds

func (l *lifetime) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	*l = lifetime(duration.Seconds())
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		*l = lifetime(days * 24 * 3600)
	}
	if err != nil || *l <= 0 {
		return fmt.Errorf("must be a time such as 90m, 12h or 30d, not %q", text)
	}
	return nil
}

func (c *tokenCreateCommand) Run(ctx context.Context, term console, api *client.Client) error {
	issued, err := api.CreateToken(ctx, protocol.TokenRequest{
		Name: c.Name, Roles: c.Role, Resources: c.Resource, ExpiresIn: (*protocol.Seconds)(c.ExpiresIn),
		Principal: c.Principal,
	})
	if err != nil {
		return err
	}
	return term.result(issued, func() {
		term.note("Made the token %s, which expires at %s. It is shown only this once:",
			issued.Token.ID, moment(issued.Token.Expires))
		term.say("%s", issued.Secret)
	})
}

type tokenListCommand struct{ clientFlags }

func (c *tokenListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	tokens, err := api.Tokens(ctx)
	if err != nil {
		return err
	}
	return term.result(fields{"tokens": tokens}, func() {
		list(term, tokens, "There are no tokens.", row{"ID", "NAME", "PRINCIPAL", "ROLES", "RESOURCES", "EXPIRES"},
			func(t protocol.Token) row {
				var roles []string
				for _, role := range t.Roles {
					roles = append(roles, string(role))
				}
				return row{
					t.ID, t.Name, t.Principal.ID, strings.Join(roles, ","), strings.Join(t.Resources, ","),
					cmp.Or(moment(t.Expires), "never"),
				}
			})
	})
}

type tokenRevokeCommand struct {
	Token string `arg:"" help:"An ID from 'wardrikd token list', or the token itself."`
	clientFlags
}

func (tokenRevokeCommand) Help() string {
	return `For example:

	wardrikd token revoke 3f9a61c0d4e2`
}

func (c *tokenRevokeCommand) Run(ctx context.Context, term console, api *client.Client) error {
	id := c.Token
	if parts := strings.SplitN(id, "_", 3); len(parts) == 3 { // its secret stays out of the URL
		id = parts[1]
	}
	token, err := api.RevokeToken(ctx, id)
	if err != nil {
		return err
	}
	return term.done(token, "Revoked %s (%s).", token.ID, token.Name)
}
