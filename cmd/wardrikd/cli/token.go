package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/runtime/operator"
)

type tokenCommands struct {
	Bootstrap bootstrapCommand   `cmd:"" help:"Prove the cluster's key to a node, and print a new root token."`
	Create    tokenCreateCommand `cmd:"" help:"Make a token, no wider than the caller's."`
	List      tokenListCommand   `cmd:"" help:"List the tokens, without their secrets."`
	Revoke    tokenRevokeCommand `cmd:"" help:"End a token at once, with its streams and sockets."`
}

type bootstrapCommand struct {
	RPC  string `name:"rpc" placeholder:"HOST:PORT" help:"The RPC address of any node (default: port 4748)."`
	Name string `env:"-" default:"bootstrap" help:"The token's name in lists and in the audit log."`
	serve.BindFlag
	serve.DataFlag
}

func (c *bootstrapCommand) Run(ctx context.Context, term console) error {
	address, err := c.Address("rpc", c.RPC, serve.RPCPort)
	if err != nil {
		return err
	}
	keys, err := c.Keys()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	secret, err := operator.Bootstrap(ctx, keys, address, c.Name)
	switch {
	case errors.Is(err, channel.ErrWrongKey):
		return fmt.Errorf("the node at %s has a different key: set WARDRIK_KEY to the cluster's", address)
	case errors.Is(err, cluster.ErrNotSent):
		return fmt.Errorf("no node answers (%w): give --rpc the RPC address of a running one", err)
	case err != nil:
		return fmt.Errorf("the node at %s made no token: %w", address, err)
	}
	_, err = fmt.Fprintln(term.out, secret)
	return err
}
