// Package secrets opens the secrets that owners have stored.
//
// It is internal to Wardrik and may change in any release.
package secrets

import (
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Opener reads secrets from rows, and unseals them.
type Opener struct{ Vault *vault.Vault }

// Open returns the secret of that name of the first of owners who has one.
func (o Opener) Open(r *rows.Reader, name string, owners ...string) (value string, found bool, err error) {
	for _, owner := range owners {
		key := rows.Secret(owner, name)
		if row := r.Get(key); row.Revision != 0 {
			plain, err := o.Vault.Open(key, row.Value)
			if err != nil {
				return "", false, fmt.Errorf("secret %s: %w", name, err)
			}
			return string(plain), true, nil
		}
	}
	return "", false, r.Err()
}

// DeploymentSecrets looks up the ${NAME} references of Settings.
func (o Opener) DeploymentSecrets(r *rows.Reader) func(name string) (string, error) {
	return func(name string) (string, error) {
		value, found, err := o.Open(r, name, protocol.Deployment)
		if err == nil && !found {
			err = fmt.Errorf("the deployment has no secret %s; set it with PUT /v1/secrets/%s", name, name)
		}
		return value, err
	}
}
