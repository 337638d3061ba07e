// Package resolve works out what an agent gets from its definition and from
// Settings together: its model and key, its policies and its tools. It pins them
// as a Plan, and makes the calls that a plan allows.
//
// It is internal to Wardrik and may change in any release.
package resolve

import (
	"fmt"
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/server"
	"github.com/wardrikd/wardrik/runtime/tool/worker"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Resolver is safe for concurrent use. Its fields are set once, before the first use.
type Resolver struct {
	Store  *fsm.Store
	Vault  *vault.Vault
	Getenv func(name string) string
	// Providers has one for each wire format, by the name that an endpoint's api has.
	Providers map[string]model.Provider
	Workers   *worker.Hub
	SignIns   *oauth.Service
	Servers   *server.Pool
	Files     *workspace.Turnstile

	settings atomic.Pointer[Settings]
	plans    planCache
	breakers breakers
}

// Settings is the document at one revision, which is 0 until it is first saved. It is shared: never change it.
type Settings struct {
	protocol.Settings
	Revision fsm.Position
}

// Settings reads the document, and decodes it only if it has changed.
func (rs *Resolver) Settings(r *rows.Reader) *Settings {
	row := r.Get(rows.Settings)
	if known := rs.settings.Load(); known != nil && known.Revision == row.Revision {
		return known
	}
	current := &Settings{Revision: row.Revision}
	if r.Decode(rows.Settings, row, &current.Settings); r.Err() == nil {
		rs.settings.Store(current)
	}
	return current
}

// Secret opens the secret of that name of the first of owners who has one.
func (rs *Resolver) Secret(r *rows.Reader, name string, owners ...string) (value string, found bool, err error) {
	for _, owner := range owners {
		key := rows.Secret(owner, name)
		if row := r.Get(key); row.Revision != 0 {
			plain, err := rs.Vault.Open(key, row.Value)
			if err != nil {
				return "", false, fmt.Errorf("secret %s: %w", name, err)
			}
			return string(plain), true, nil
		}
	}
	return "", false, r.Err()
}

// DeploymentSecrets looks up the ${NAME} references of Settings.
func (rs *Resolver) DeploymentSecrets(r *rows.Reader) func(name string) (string, error) {
	return func(name string) (string, error) {
		value, found, err := rs.Secret(r, name, protocol.Deployment)
		if err == nil && !found {
			err = fmt.Errorf("the deployment has no secret %s; set it with PUT /v1/secrets/%s", name, name)
		}
		return value, err
	}
}
