package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/runtime/store/backup"
)

// rewindWarning is true of a restore and of a recovery.
const rewindWarning = "Tokens revoked and secrets deleted since then work again. A tool call that changes things, for a message " +
	"or a due time from before now, waits for a person as in_doubt."

type backupVerifyCommand struct {
	File string `arg:"" help:"The backup."`
	JSON bool   `name:"json" env:"-" help:"Print the result as JSON."`
	serve.DataFlag
}

func (*backupVerifyCommand) Help() string {
	return `It needs no cluster. The key is WARDRIK_KEY, or the one in the --data of a node that started alone.

Example:

  wardrikd backup verify wardrik.backup`
}

func (c *backupVerifyCommand) Run(ctx context.Context, term console) error {
	keys, err := c.Keys()
	if err != nil {
		return err
	}
	var found backup.Contents
	err = readBackup(ctx, term, c.File, "checked", func(from io.Reader) (err error) {
		found, err = backup.Verify(bufio.NewReader(from), keys)
		return err
	})
	if err != nil {
		return err
	}
	if found.Unreadable > 0 {
		term.note("It was taken during a rotation: WARDRIK_KEY lacks the key of %s in it. Add that key before you restore it.",
			count(found.Unreadable, "secret"))
	}
	term.json = c.JSON
	return term.done(fields{
		"cluster": found.Cluster, "taken": found.Taken, "key_id": found.KeyID,
		"agents": found.Agents, "tokens": found.Tokens, "secrets": found.Sealed, "unreadable_secrets": found.Unreadable,
	}, "%s is whole. It was taken at %s, is sealed with key %s, and has %s, %s and %s.",
		c.File, moment(found.Taken), found.KeyID,
		count(found.Agents, "agent"), count(found.Tokens, "token"), count(found.Sealed, "secret"))
}

type backupRestoreCommand struct {
	File string `arg:"" help:"The backup."`
	yesFlag
	clientFlags
}

func (*backupRestoreCommand) Help() string {
	return `The cluster's WARDRIK_KEY must hold the key that sealed the backup. It verifies the backup whole before anything changes.
Stop the old cluster first, or both will run the same agents.

Example:

  export WARDRIK_TOKEN=$(wardrikd token bootstrap --rpc 10.0.0.1:4748)
  wardrikd backup restore wardrik.backup --url http://10.0.0.1:4747`
}

func (c *backupRestoreCommand) Run(ctx context.Context, term console, api *client.Client, opts client.Options) error {
	if _, err := os.Stat(c.File); err != nil {
		return exitError{exitUsage, err}
	}
	term.note("The cluster's tokens, secrets and Settings will be those of the backup, as they were when it was taken.")
	term.note(rewindWarning)
	if err := c.confirm(ctx, term, "Restore %s into the cluster at %s?",
		c.File, strings.Join(opts.URLs, ", ")); err != nil {
		return err
	}
	if err := readBackup(ctx, term, c.File, "sent",
		func(from io.Reader) error { return api.Restore(ctx, from) }); err != nil {
		return err
	}
	return term.done(fields{"restored": c.File},
		"Restored %s. From now on use one of its tokens, or make one with `wardrikd token bootstrap`.", c.File)
}

// readBackup lends use a file, and shows how much of it has been read.
func readBackup(ctx context.Context, term console, path, verb string, use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return exitError{exitUsage, err}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return failure(exitUsage, "%s is a directory, and this takes one file", path)
	}
	stop := context.AfterFunc(ctx, func() { file.Close() })
	defer stop()
	meter := &meter{progress: term.progress(), verb: verb, total: info.Size()}
	defer meter.end()
	switch err := use(io.TeeReader(file, meter)); {
	case errors.Is(err, backup.ErrInvalid):
		return failure(exitUsage, "%s: %w", path, err)
	case errors.Is(err, os.ErrClosed):
		return fmt.Errorf("%s: %w", path, ctx.Err())
	default:
		return err
	}
}
