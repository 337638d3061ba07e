package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type storageCommand struct {
	Org string `arg:"" help:"The org, or deployment for the agents outside any."`
	clientFlags
}

func (c *storageCommand) Run(ctx context.Context, term console, api *client.Client) error {
	storage, err := api.Storage(ctx, c.Org)
	if err != nil {
		return err
	}
	return term.result(storage, func() {
		term.say("%s stores %s.", storage.Org, byteSize(storage.Bytes))
		list(term, storage.Quotas, "No quota counts its agents.", row{"RESOURCES", "USED", "QUOTA"},
			func(use protocol.QuotaUse) row {
				return row{cmp.Or(strings.Join(use.Resources, ", "), "*"), byteSize(use.Used), byteSize(use.Bytes)}
			})
	})
}
