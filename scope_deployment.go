package wardrik

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// CreateToken makes a token that is no wider than the Scope.
func (s *Scope) CreateToken(ctx context.Context, request protocol.TokenRequest) (protocol.IssuedToken, error) {
	return s.ops.CreateToken(ctx, request)
}

// Tokens lists the tokens, without their secrets.
func (s *Scope) Tokens(ctx context.Context) ([]protocol.Token, error) {
	return s.ops.Tokens(ctx)
}

// RevokeToken ends a token on every node, with its streams and sockets.
func (s *Scope) RevokeToken(ctx context.Context, id string) (protocol.Token, error) {
	return s.ops.RevokeToken(ctx, id)
}

// PutSecret seals and stores a secret. An empty owner is the deployment.
func (s *Scope) PutSecret(ctx context.Context, owner, name, value string) error {
	return s.ops.PutSecret(ctx, owner, name, value)
}

// DeleteSecret removes a secret.
func (s *Scope) DeleteSecret(ctx context.Context, owner, name string) error {
	return s.ops.DeleteSecret(ctx, owner, name)
}

// Secrets lists the names of an owner's secrets.
func (s *Scope) Secrets(ctx context.Context, owner string) ([]protocol.Named, error) {
	return s.ops.Secrets(ctx, owner)
}

// Settings returns the cluster's configuration, and its version for PutSettings.
func (s *Scope) Settings(ctx context.Context) (settings protocol.Settings, version string, err error) {
	return s.ops.Settings(ctx)
}

// PutSettings replaces the cluster's configuration. Unless ifVersion is empty, a change since that version is a
// Conflict.
func (s *Scope) PutSettings(ctx context.Context, settings protocol.Settings, ifVersion string) (version string, err error) {
	return s.ops.PutSettings(ctx, settings, ifVersion)
}

// Nodes lists the cluster's members.
func (s *Scope) Nodes(ctx context.Context) (protocol.Nodes, error) {
	return s.ops.Nodes(ctx)
}

// Drain makes a node hand over its agents and take no more, even after a restart.
func (s *Scope) Drain(ctx context.Context, node string) error {
	return s.ops.Drain(ctx, node)
}

// Undrain lets a drained node take agents again.
func (s *Scope) Undrain(ctx context.Context, node string) error {
	return s.ops.Undrain(ctx, node)
}

// RemoveNode ends a node's membership for good.
func (s *Scope) RemoveNode(ctx context.Context, node string) error {
	return s.ops.RemoveNode(ctx, node)
}
