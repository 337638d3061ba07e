package oauth

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// refreshPause is how long a run may start on a stale token, after a try at refreshing it. It outlasts a listing.
const refreshPause = 30 * time.Second

// refresh replaces an access token. It returns "" if another node got there first, or the grant has ended.
func (s *Service) refresh(ctx context.Context, account Account, stale string) (string, error) {
	defer s.refreshed.put(account.handle(), stale, refreshPause)
	r := rows.NewReader(s.store)
	p, err := s.provider(r, account.Provider)
	if err != nil {
		return "", err
	}
	g := s.grant(r, account)
	if g.Access != stale {
		return "", r.Err()
	}
	app, err := s.application(ctx, p, g.binding)
	if err != nil {
		return "", err
	}
	var fresh string
	if err := s.detach(ctx, func(ctx context.Context) (err error) {
		fresh, err = s.spend(ctx, account, p, app, stale)
		return err
	}); err != nil {
		return "", err
	}
	return fresh, nil
}

// spend first commits a claim that takes the refresh token out of the row. From
// then on only this goroutine has it, so whatever fails, nothing can spend it again.
func (s *Service) spend(
	ctx context.Context, account Account, p provider, app *application, stale string,
) (fresh string, err error) {
	key, claim := rows.SignIn(account.handle()), rand.Text()
	var before grant
	if err := s.transact(ctx, func(tx *rows.Tx) {
		before = s.grant(&tx.Reader, account)
		if before.Access != stale || before.Registration != p.registration() {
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
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		connected.Store(true)
	}})
	token, failure := app.token(traced, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {before.Refresh}})
	// Nobody can mend the credentials of a client that registered itself. A new sign-in registers another.
	_, code := answerOf(failure)
	clientLost := code == unknownClient && before.Client != nil
	unspent := failure != nil && !clientLost && (!connected.Load() || turnedAway(failure))
	if failure != nil {
		s.log.Warn("could not refresh a sign-in", "provider", p.name, "principal", account.Principal, "cause",
			describe(failure), "kept", unspent)
	}

	err = s.transact(ctx, func(tx *rows.Tx) {
		fresh = ""
		switch {
		case s.grant(&tx.Reader, account).Claim != claim: // its principal has since signed out, or in again
		case failure == nil:
			fresh = token.AccessToken
			bound := before.binding
			if len(bound.Servers) == 0 && s.store.Level() >= capability.Level2 {
				bound.Servers = p.servers
			}
			s.saveGrant(tx, account, newGrant(p, bound, token))
		case unspent:
			s.saveGrant(tx, account, before)
		case clientLost:
			s.forgetClient(tx, p.name, before.Client)
			tx.Delete(key)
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
		code == "temporarily_unavailable" || code == unknownClient || code == "incorrect_client_credentials"
}
