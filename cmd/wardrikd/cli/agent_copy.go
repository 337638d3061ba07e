package cli

import (
	"context"
	"io"
	"math"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/archive"
)

type agentForkCommand struct {
	targetArgs
	ToAgent        protocol.AgentID `env:"-" placeholder:"ID" help:"The copy's agent (default: the same). A new one gets the definition and files too."`
	ToConversation string           `env:"-" placeholder:"NAME" help:"The copy's conversation (default: the main one)."`
	At             protocol.Cursor  `env:"-" placeholder:"CURSOR" help:"Copy only up to this cursor, of an event or a run."`
	clientFlags
}

func (*agentForkCommand) Help() string {
	return `The copy has the history, and no waiting message, pending call or approval. For example:

	wardrikd agent fork acme/triage --to-conversation what-if`
}

func (c *agentForkCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if c.ToAgent == "" && c.ToConversation == "" {
		return failure(exitUsage, "say where the copy goes, with --to-agent or --to-conversation")
	}
	to := protocol.ForkTarget{Agent: c.ToAgent, Conversation: c.ToConversation}
	made, err := api.Fork(ctx, c.target(), protocol.Fork{At: c.At, To: to})
	switch {
	case err != nil:
		return err
	case made.Conversation != "":
		return term.done(made, "Forked into the conversation %s of %s.", made.Conversation, made.ID)
	}
	return term.done(made, "Forked into %s, which has no triggers.", made.ID)
}

type agentExportCommand struct {
	agentArg
	File      string `arg:"" help:"The tar file to write. It appears only once it is whole."`
	Overwrite bool   `help:"Replace the file if it exists."`
	clientFlags
}

func (*agentExportCommand) Help() string {
	return `The file has no secrets, and is not encrypted. For example:

	wardrikd agent export acme/triage triage.tar`
}

func (c *agentExportCommand) Run(ctx context.Context, term console, api *client.Client) error {
	return saveArchive(term, c.File, c.Overwrite, func(w io.Writer) error { return api.Export(ctx, c.Agent, w) })
}

func saveArchive(term console, path string, overwrite bool, fetch func(io.Writer) error) error {
	return saveDownload(term, path, overwrite, fetch, func(saved *io.SectionReader) error {
		return archive.Verify(saved, math.MaxInt64)
	})
}

type agentImportCommand struct {
	agentArg
	File string           `arg:"" help:"The archive."`
	From protocol.AgentID `env:"-" placeholder:"ID" help:"The agent to take, if the archive holds several."`
	clientFlags
}

func (*agentImportCommand) Help() string {
	return `The ID must be free. The agent's triggers are left out, so that two copies do not both fire. For example:

	wardrikd agent import acme/triage triage.tar`
}

func (c *agentImportCommand) Run(ctx context.Context, term console, api *client.Client) error {
	var made protocol.Snapshot
	err := readBackup(ctx, term, c.File, "sent", func(from io.Reader) (err error) {
		made, err = api.Import(ctx, c.Agent, c.From, from)
		return err
	})
	if err != nil {
		return err
	}
	term.note("Any triggers were left out. To start them, define the agent again from the archive's definition.json.")
	return term.done(made, "Imported %s.", made.ID)
}
