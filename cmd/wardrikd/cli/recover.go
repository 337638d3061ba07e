package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"syscall"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/runtime/api"
)

type recoverCommand struct {
	DryRun bool `env:"-" help:"Only say how far this node's log goes."`
	yesFlag
	serve.DataFlag
}

func (*recoverCommand) Help() string {
	return `Use it only when most of the voters are gone for good. If they can be started again, do that: nothing is lost.
Stop the node first. Afterwards start it as usual, and add others with empty data directories.

Examples:

  wardrikd recover --data /var/lib/wardrik --dry-run
  wardrikd recover --data /var/lib/wardrik`
}

func (c *recoverCommand) Run(ctx context.Context, term console) error {
	dir, err := c.Dir()
	if err != nil {
		return err
	}
	if err := checkOwner(string(dir)); err != nil {
		return err
	}
	keys, err := c.Keys()
	if err != nil {
		return err
	}
	survivor, err := cluster.OpenSurvivor(string(dir), keys,
		slog.New(slog.NewTextHandler(term.log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return err
	}
	defer survivor.Close()

	term.say("This node's log ends at term %d, index %d, written at %s.",
		survivor.Term, survivor.Index, moment(survivor.LastHeard))
	term.note("If other nodes survive, recover the one with the greatest term, and then the greatest index.")
	term.note("Whatever the cluster acknowledged after that is lost, and a last write that it never acknowledged may take effect.")
	term.note(rewindWarning)
	if c.DryRun {
		return nil
	}
	if err := c.confirm(ctx, term,
		"Make this node a cluster of one, which the other members cannot rejoin with their data?"); err != nil {
		return err
	}
	if err := api.Recover(survivor); err != nil {
		return fmt.Errorf("the node cannot start until this command has succeeded: %w", err)
	}
	term.say("Recovered. Start this node as usual, then add others with empty data directories.")
	return nil
}

// checkOwner keeps root from leaving files in a data directory that its node could not open.
func checkOwner(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return fmt.Errorf("%w: check --data", err)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user: run this as that one, with sudo -u '#%d'", dir, stat.Uid)
	}
	return nil
}
