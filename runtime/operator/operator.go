// Package operator has both ends of the calls that a program makes on a node's
// RPC port by proving the cluster's key, when it has no token.
//
// It is internal to Wardrik and may change in any release.
package operator

import (
	"context"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/runtime"
)

// A method's name ends in the version of its request and reply.
const methodBootstrap = "token.bootstrap.1"

// Handle makes node answer the calls. Call it before the node starts.
func Handle(node *cluster.Node, rt *runtime.Runtime) {
	node.HandleOperator(methodBootstrap, func(ctx context.Context, name []byte) ([]byte, error) {
		secret, err := rt.MintRoot(ctx, string(name))
		return []byte(secret), err
	})
}

// Bootstrap asks the node at address for a new root token, and returns its secret.
func Bootstrap(ctx context.Context, keys keyring.Keyring, address, name string) (string, error) {
	secret, err := cluster.CallAddress(ctx, keys, address, methodBootstrap, []byte(name))
	return string(secret), err
}
