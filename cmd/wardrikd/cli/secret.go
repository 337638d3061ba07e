package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	xterm "golang.org/x/term"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

var errSecretInArguments = errors.New(
	"give only the name here, and the value on standard input, where ps and the shell's history do not see it")

type secretCommands struct {
	Set    secretSetCommand    `cmd:"" help:"Store a secret, whose value is read from standard input."`
	List   secretListCommand   `cmd:"" help:"List the names of an owner's secrets."`
	Delete secretDeleteCommand `cmd:"" help:"Delete a secret. Whatever needs it fails from then on."`
}

type ownerFlag struct {
	Owner string `default:"deployment" placeholder:"OWNER" help:"An org such as acme, or a person such as acme/@maria (default: deployment)."`
}

type secretSetCommand struct {
	Secret string `arg:"" name:"name" help:"The secret's name."`
	ownerFlag
	clientFlags
}

func (secretSetCommand) Help() string {
	return `A terminal asks for the value and does not show it. One line end at the end is dropped. No command gives a value back.

	wardrikd secret set ANTHROPIC_API_KEY
	wardrikd secret set GITHUB_HOOK --owner acme < hook-secret.txt`
}

func (c *secretSetCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if strings.Contains(c.Secret, "=") {
		return exitError{exitUsage, errSecretInArguments}
	}
	value, err := term.readSecret(ctx, c.Secret)
	switch {
	case err != nil:
		return err
	case value == "":
		return failure(exitUsage, "standard input held no value, so %s was left as it is", c.Secret)
	}
	if err := api.PutSecret(ctx, c.Owner, c.Secret, value); err != nil {
		return err
	}
	return term.done(fields{"name": c.Secret, "owner": c.Owner}, "Set the secret %s of %s.", c.Secret, c.Owner)
}

func (c console) readSecret(ctx context.Context, name string) (string, error) {
	if c.keyboard == nil {
		text, err := c.readAll(ctx)
		return withoutLineEnd(text), err
	}
	fd := int(c.keyboard.Fd())
	echoing, err := xterm.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = xterm.Restore(fd, echoing) }() // after Ctrl-C, the read is still under way
	fmt.Fprintf(c.log, "Value of %s (not shown): ", safeLine(name))
	defer fmt.Fprintln(c.log)
	value, err := unlessCancelled(ctx, func() ([]byte, error) { return xterm.ReadPassword(fd) })
	return string(value), err
}

type secretListCommand struct {
	ownerFlag
	clientFlags
}

func (c *secretListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	secrets, err := api.Secrets(ctx, c.Owner)
	if err != nil {
		return err
	}
	return term.result(fields{"secrets": secrets}, func() {
		list(term, secrets, c.Owner+" has no secrets.", row{"NAME", "OWNER"}, func(s protocol.Named) row {
			return row{s.Name, c.Owner}
		})
	})
}

type secretDeleteCommand struct {
	Secret string `arg:"" name:"name" help:"The secret's name."`
	ownerFlag
	clientFlags
}

func (c *secretDeleteCommand) Run(ctx context.Context, term console, api *client.Client) error {
	// The API deletes what is not there without a word, and a slip in the name would leave a secret in force.
	secrets, err := api.Secrets(ctx, c.Owner)
	if err == nil && !slices.Contains(secrets, protocol.Named{Name: c.Secret}) {
		return protocol.Errorf(protocol.NotFound, "%s has no secret %q: see `wardrikd secret list`, and --owner",
			c.Owner, c.Secret)
	}
	if err != nil && protocol.TypeOf(err) != protocol.Forbidden {
		return err
	}
	if err := api.DeleteSecret(ctx, c.Owner, c.Secret); err != nil {
		return err
	}
	return term.done(fields{"name": c.Secret, "owner": c.Owner}, "Deleted the secret %s of %s.", c.Secret, c.Owner)
}
