// Package oauth signs people in to the providers that Settings names, and keeps
// their grants fresh. All of its state is sealed rows, so any node can take up
// what another began.
//
// It is internal to Wardrik and may change in any release.
package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// holdLimit is how long a node tries to store a token that it alone has. The store recognises a command for longer.
	holdLimit = 4 * time.Minute
	// closeGrace is how long a node that stops waits for a token on its way.
	closeGrace = 5 * time.Second
)

// Settings is where a Service finds its providers, and their secrets.
type Settings interface {
	OAuth(r *rows.Reader) protocol.OAuth
	MCPServers(r *rows.Reader) map[string]protocol.Server
	DeploymentSecrets(r *rows.Reader) func(name string) (string, error)
}

// Account is one principal at one provider. Principal is as access.Account gives it.
type Account struct {
	Principal string `json:"principal"`
	Provider  string `json:"provider"`
}

// handle names the account in keys and links.
func (a Account) handle() string { return digest(a.Principal, a.Provider) }

// digestSize is the length of a digest.
const digestSize = 32

func digest(parts ...string) string {
	encoded, _ := json.Marshal(parts) // strings always encode
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])[:digestSize]
}

// Service is one node's share of the sign-ins. It is safe for concurrent use.
type Service struct {
	// Lifetime is how long a link lasts. Tests may change it before the first use.
	Lifetime time.Duration

	node     *cluster.Node
	store    *fsm.Store
	vault    *vault.Vault
	settings Settings
	log      *slog.Logger

	discovered memo[endpoints] // by issuer, and the server that named it
	refreshed  memo[string]    // by account, the token that this node has just tried to replace

	life    context.Context
	end     context.CancelFunc
	mu      sync.Mutex
	closing bool
	holding sync.WaitGroup
}

// New returns a node's service.
func New(node *cluster.Node, sealer *vault.Vault, settings Settings, log *slog.Logger) *Service {
	s := &Service{
		Lifetime: 15 * time.Minute, node: node, store: node.Store(), vault: sealer, settings: settings, log: log,
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close gives tokens that are on their way a moment to be stored.
func (s *Service) Close() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	defer time.AfterFunc(closeGrace, s.end).Stop()
	s.holding.Wait()
	s.end()
}

// detach runs work that spends something which is good only once. It goes on
// when ctx ends, since calling it off would lose the token that it paid for.
func (s *Service) detach(ctx context.Context, work func(context.Context) error) error {
	done := make(chan error, 1)
	s.mu.Lock()
	if s.closing {
		done <- cluster.ErrClosed
	} else {
		s.holding.Go(func() {
			held, cancel := context.WithTimeout(s.life, holdLimit)
			defer cancel()
			done <- work(held)
		})
	}
	s.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// transact commits what build writes, provided that what it read still holds, and waits until the replica shows it.
func (s *Service) transact(ctx context.Context, build func(tx *rows.Tx)) error {
	_, err := store.Commit(ctx, store.WithRetry(s.node, store.UntilQuorum), store.Transaction{
		Build: func(tx *rows.Tx) error {
			build(tx)
			return nil
		},
		Await: true,
	})
	if errors.Is(err, store.ErrContended) {
		return protocol.Errorf(protocol.Unavailable, "others keep changing the same sign-in; try again")
	}
	return err
}

// open reads a sealed row. One whose key is gone reads as absent, so that signing in again mends it.
func (s *Service) open(r *rows.Reader, key string, value any) (found bool) {
	row := r.Get(key)
	if row.Revision == 0 {
		return false
	}
	plain, err := s.vault.Open(key, row.Value)
	if err != nil {
		s.log.Warn("a sign-in cannot be opened", "error", err)
		return false
	}
	r.Fail(json.Unmarshal(plain, value))
	return r.Err() == nil
}

func (s *Service) seal(tx *rows.Tx, key string, value any) {
	plain, err := json.Marshal(value)
	tx.Fail(err)
	tx.PutSealed(s.vault, key, plain)
}
