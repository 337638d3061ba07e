package oauth

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/rows"
)

// refreshPause is how long a run may start on a stale token, after a try at refreshing it. It outlasts a listing.
const refreshPause = 30 * time.Second

// refresh replaces an access token. It returns "" if another node got there first, or the grant has ended.
func (s *Service) refresh(ctx context.Context, account Account, stale string) (string, error) {
	defer s.refreshed.put(account.handle(), stale, refreshPause)
	p, err := s.provider(rows.NewReader(s.store), account.Provider)
	if err != nil {
		return "", err
	}
	config, err := s.config(ctx, p)
	if err != nil {
		return "", err
	}
	var fresh string
	if err := s.detach(ctx, func(ctx context.Context) (err error) {
		fresh, err = s.spend(ctx, account, p, config, stale)
		return err
	}); err != nil {
		return "", err
	}
	return fresh, nil
}

// spend first commits a claim that takes the refresh token out of the row. From
// then on only this goroutine has it, so whatever fails, nothing can spend it again.
func (s *Service) spend(ctx context.Context, account Account, p provider, config *oauth2.Config, stale string) (fresh string, err error) {
	key, claim := rows.SignIn(account.handle()), rand.Text()
	var before grant
	if err := s.transact(ctx, func(tx *rows.Tx) {
		if before = s.grant(&tx.Reader, account); before.Access != stale || before.Registration != p.registration() {
			before = grant{}
		}
		if claimed := before; claimed.Refresh != "" {
			claimed.Refresh, claimed.Claim, claimed.ClaimEnds = "", claim, wall.Now().Add(claimTime)
			s.seal(tx, key, claimed)
		}
	}); err != nil || before.Refresh == "" {
		return "", err
	}

	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	token, failure := config.TokenSource(withClient(traced, newClient()), &oauth2.Token{RefreshToken: before.Refresh}).Token()
	unspent := failure != nil && (!connected.Load() || turnedAway(failure))
	if failure != nil {
		s.log.Warn("could not refresh a sign-in", "provider", p.name, "principal", account.Principal, "cause", describe(failure), "kept", unspent)
	}

	err = s.transact(ctx, func(tx *rows.Tx) {
		switch fresh = ""; {
		case s.grant(&tx.Reader, account).Claim != claim: // its principal has since signed out, or in again
		case failure == nil:
			fresh = token.AccessToken
			s.saveGrant(tx, account, newGrant(p, token))
		case unspent:
			s.saveGrant(tx, account, before)
		default:
			tx.Delete(key)
		}
	})
	if err == nil && unspent {
		err = p.failed(failure)
	}
	return fresh, err
}

// turnedAway reports whether the provider says that it never looked at the refresh token.
func turnedAway(err error) bool {
	status, code := answerOf(err)
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable ||
		code == "temporarily_unavailable" || code == "invalid_client" || code == "incorrect_client_credentials"
}
