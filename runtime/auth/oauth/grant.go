package oauth

import (
	"context"
	"errors"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// ErrNotConnected means that the account's principal has to sign in.
var ErrNotConnected = errors.New("not signed in")

// refreshAhead is how long before its expiry a token is refreshed, unless that is over half of its life.
const refreshAhead = time.Minute

// grant is what a provider gave for an account. Its JSON, sealed, is a stored format.
type grant struct {
	binding
	// Principal is the account's, by which erasure finds it.
	Principal    string `json:"principal,omitempty"`
	Registration string `json:"registration"`
	Access       string `json:"access"`
	// Stale is when Access should be refreshed. It and Expires are zero for a token that lasts.
	Stale   time.Time `json:"stale,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Refresh string    `json:"refresh,omitempty"`
	// Claim names the refresh that has taken Refresh out of the row. Others wait for it until ClaimEnds.
	Claim     string    `json:"claim,omitempty"`
	ClaimEnds time.Time `json:"claim_ends,omitzero"`
}

func newGrant(p provider, b binding, token *oauth2.Token) grant {
	g := grant{binding: b, Registration: p.registration(), Access: token.AccessToken, Refresh: token.RefreshToken}
	if !token.Expiry.IsZero() {
		life := time.Until(token.Expiry)
		g.Expires = wall.Now().Add(life)
		g.Stale = g.Expires.Add(-min(refreshAhead, life/2))
	}
	return g
}

func passed(at time.Time) bool { return !at.IsZero() && !wall.Now().Before(at) }

// A grantState says what must be done before a call can be made with a grant.
type grantState int

const (
	tokenReady     grantState = iota // nothing
	tokenStale                       // refresh it, and use it as it is if that fails
	beingRefreshed                   // wait for the node that has claimed the refresh token
	needsRefresh                     // refresh it
	tokenRefused                     // drop the grant, since nothing can replace its token
	needsSignIn                      // ask the principal
)

// state is the first of these cases that holds. refused says that a server has turned the access token down.
func (g grant) state(refused bool) grantState {
	unexpired := g.Access != "" && !passed(g.Expires)
	works := unexpired && !refused
	switch {
	case works && g.refreshIsDue():
		return tokenStale
	case works:
		return tokenReady
	case g.claimed():
		return beingRefreshed
	case g.Refresh != "":
		return needsRefresh
	case unexpired:
		return tokenRefused
	default:
		return needsSignIn
	}
}

func (g grant) refreshIsDue() bool { return g.Refresh != "" && passed(g.Stale) }
func (g grant) claimed() bool      { return wall.Now().Before(g.ClaimEnds) }
func (g grant) usable() bool       { return g.state(false) != needsSignIn }

// grant is zero unless the account has one from the provider as Settings has it now.
func (s *Service) grant(r *rows.Reader, account Account) (g grant) {
	p, err := s.provider(r, account.Provider)
	if err != nil {
		return grant{}
	}
	found := s.open(r, rows.SignIn(account.handle()), &g)
	if !found || g.Registration != p.registration() || !g.serves(p) {
		return grant{}
	}
	return g
}

// saveGrant also has the leader resume the calls that wait for it.
func (s *Service) saveGrant(tx *rows.Tx, account Account, g grant) {
	if s.store.Level() >= capability.Level2 {
		g.Principal = account.Principal
	}
	s.seal(tx, rows.SignIn(account.handle()), g)
	tx.Put(rows.SignedIn.At(wall.Now(), account.Principal), nil)
}

// Connected reports whether calls can be made as the account.
func (s *Service) Connected(r *rows.Reader, account Account) bool {
	return s.grant(r, account).usable()
}

// Peek returns the account's token as it is stored, or "". Unless it is settled, Use would
// replace it: because it is stale, or because refused says so of it.
func (s *Service) Peek(r *rows.Reader, account Account, refused func(token string) bool) (token string, settled bool) {
	g := s.grant(r, account)
	if !g.usable() {
		return "", true
	}
	// A refresh that has just been tried is not worth holding up a run for again.
	tried, justTried := s.refreshed.get(account.handle())
	isRefused := refused(g.Access)
	switch state := g.state(isRefused); {
	case state == needsRefresh && isRefused:
		settled = justTried && tried == g.Access
	case state == needsRefresh, state == tokenStale:
		settled = justTried
	default:
		settled = !isRefused
	}
	return g.Access, settled
}

// Use calls try with a fresh token of the account. If try reports that it was
// refused, Use refreshes it and tries once more. A second refusal ends the grant.
func (s *Service) Use(ctx context.Context, account Account, try func(token string) (refused bool)) error {
	var refused string
	for range 2 {
		token, err := s.token(ctx, account, refused)
		if err != nil {
			return err
		}
		wasRefused := try(token)
		if !wasRefused {
			return nil
		}
		refused = token
	}
	return s.drop(ctx, account, refused)
}

// token returns an access token other than the refused one, unless a refresh gives that again.
func (s *Service) token(ctx context.Context, account Account, refused string) (string, error) {
	triedRefresh := false
	for {
		r := rows.NewReader(s.store)
		g := s.grant(r, account)
		if r.Err() != nil {
			return "", r.Err()
		}
		switch g.state(g.Access == refused) {
		case tokenReady:
			return g.Access, nil
		case tokenStale:
			if triedRefresh {
				return g.Access, nil
			}
			if fresh, _ := s.refresh(ctx, account, g.Access); fresh != "" { // a failure leaves the stale one
				return fresh, nil
			}
			triedRefresh = true
		case beingRefreshed:
			if err := s.awaitClaim(ctx, account); err != nil {
				return "", err
			}
		case needsRefresh:
			if fresh, err := s.refresh(ctx, account, g.Access); fresh != "" || err != nil {
				return fresh, err
			}
			triedRefresh = true
		case tokenRefused:
			return "", s.drop(ctx, account, refused)
		case needsSignIn:
			return "", ErrNotConnected
		}
	}
}

// awaitClaim waits until the grant changes, or the node that is refreshing it has run out of time.
func (s *Service) awaitClaim(ctx context.Context, account Account) error {
	changed := s.store.Watch(rows.SignIn(account.handle()))
	defer changed.Close()
	select {
	case <-changed.C:
	case <-time.After(s.grant(rows.NewReader(s.store), account).ClaimEnds.Sub(wall.Now())):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// drop ends a grant whose token is refused, unless another has taken its place. It never returns nil.
func (s *Service) drop(ctx context.Context, account Account, refused string) error {
	err := s.transact(ctx, func(tx *rows.Tx) {
		if g := s.grant(&tx.Reader, account); g.Access == refused && !g.claimed() {
			tx.Delete(rows.SignIn(account.handle()))
		}
	})
	if err != nil {
		return err
	}
	return ErrNotConnected
}

// Disconnect forgets the account's grant, and its sign-in under way. It reports whether there was a grant.
func (s *Service) Disconnect(tx *rows.Tx, account Account) (was bool, err error) {
	key := rows.SignIn(account.handle())
	// A provider that has left Settings may still have a grant to forget.
	was = tx.Get(key).Revision != 0
	if !was {
		_, err = s.provider(&tx.Reader, account.Provider)
	}
	tx.Delete(key)
	tx.Delete(rows.SignInFlow(account.handle()))
	return was, err
}
