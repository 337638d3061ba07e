package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/runtime/store/archive"
)

type exportOwnerCommand struct {
	Owner     string `arg:"" help:"An org such as acme, or a person such as acme/@maria."`
	File      string `arg:"" help:"Where to write the tar file. It appears only once it is whole."`
	Overwrite bool   `env:"-" help:"Replace the file if it exists."`
	clientFlags
}

func (*exportOwnerCommand) Help() string {
	return `The archive is not encrypted. It has no secret's value, token or sign-in.

	wardrikd export acme/@maria maria.tar`
}

func (c *exportOwnerCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
		return failure(exitUsage, "%s is not a file", c.File)
	} else if err == nil && !c.Overwrite {
		return failure(exitUsage, "%s exists: choose another name, or give --overwrite", c.File)
	}
	meter := &meter{progress: term.progress(), verb: "saved"}
	err := replaceFile(c.File, func(draft *os.File) error {
		if err := api.ExportOwner(ctx, c.Owner, io.MultiWriter(draft, meter)); err != nil {
			return err
		}
		// A proxy can end a broken download as if it were whole, and the data may be erased next.
		return archive.Verify(io.NewSectionReader(draft, 0, meter.done), math.MaxInt64)
	})
	meter.end()
	if err != nil {
		return fmt.Errorf("nothing was saved: %w", err)
	}
	return term.done(fields{"file": c.File, "bytes": meter.done}, "Saved %s (%s).", c.File, byteSize(meter.done))
}
