package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type memoryCommands struct {
	Search memorySearchCommand `cmd:"" help:"Find the passages of an agent's files that match best."`
}

func (memoryCommands) Help() string {
	return `For example:

	wardrikd memory search acme/triage late parcels`
}

type memorySearchCommand struct {
	agentArg
	Query []string `arg:"" help:"Words that the passages may have, or a question."`
	Limit int      `default:"5" help:"The most passages to give."`
	clientFlags
}

func (c *memorySearchCommand) Run(ctx context.Context, term console, api *client.Client) error {
	found, err := api.SearchMemory(ctx, c.Agent, strings.Join(c.Query, " "), c.Limit)
	if err != nil {
		return err
	}
	return term.result(found, func() {
		if found.Warning != "" {
			term.note("%s", found.Warning)
		}
		list(term, found.Hits, "Nothing matches.", row{"SCORE", "WHERE", "PASSAGE"}, func(hit protocol.Hit) row {
			passage := strings.Join(strings.Fields(hit.Excerpt), " ")
			return row{fmt.Sprintf("%.2f", hit.Score), fmt.Sprintf("%s:%d", hit.Path, hit.Line), passage}
		})
	})
}
