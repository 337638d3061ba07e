package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/rows"
)

// Stage is what a page has to say.
type Stage string

// The stages. Only the first three can lead to a connection.
const (
	Confirm      Stage = "confirm"       // go on to the provider
	EnterCode    Stage = "enter_code"    // enter a code there
	Connected    Stage = "connected"     // it worked
	Failed       Stage = "failed"        // the person or the provider said no
	Used         Stage = "used"          // the link has had its one use
	Expired      Stage = "expired"       // or was replaced, or never was a link
	OtherBrowser Stage = "other_browser" // than the one that opened the link
)

// Page is what a person is shown.
type Page struct {
	Stage Stage
	Account
	Scopes []string
	// Link leads to the provider, and Code is to be entered there.
	Link, Code string
	Failure    string
}

// Host is where Link leads.
func (p Page) Host() string {
	link, err := url.Parse(p.Link)
	if err != nil {
		return p.Provider
	}
	return link.Host
}

func linkProof(f flow) string { return f.Secret }

// stateProof stands for the flow in what the provider sees, which must not give away its link.
func stateProof(f flow) string { return digest("state", f.Secret) }

// browserProof ties a state to the cookie of the browser that it was made for.
func browserProof(f flow, browser string) string { return digest("browser", f.Secret, browser) }

// Start is the page of a browser flow's link. browser is a random value that
// only that browser holds. It changes nothing, so a preview of the link uses nothing up.
func (s *Service) Start(ctx context.Context, id, browser string) (Page, error) {
	f, p, err := s.find(ctx, id, linkProof)
	switch {
	case err != nil || f.Verifier == "":
		return Page{Stage: Expired}, err
	case !f.Redeemed.IsZero():
		return Page{Stage: Used}, nil
	}
	config, err := s.config(ctx, p)
	if err != nil {
		return Page{}, err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(f.Verifier)}
	// OpenID Connect ignores offline_access without this.
	if slices.Contains(p.Scopes, "offline_access") && slices.Contains(p.Scopes, "openid") {
		options = append(options, oauth2.ApprovalForce)
	}
	state := f.handle() + stateProof(f) + "." + browserProof(f, browser)
	return Page{Stage: Confirm, Account: f.Account, Scopes: p.Scopes, Link: config.AuthCodeURL(state, options...)}, nil
}

// Callback ends a browser flow with the query that the provider sent the browser back with.
func (s *Service) Callback(ctx context.Context, query url.Values, browser string) (Page, error) {
	state, proof, _ := strings.Cut(query.Get("state"), ".")
	f, p, err := s.find(ctx, state, stateProof)
	switch {
	case err != nil || f.Verifier == "":
		return Page{Stage: Expired}, err
	case !f.Redeemed.IsZero():
		return Page{Stage: Used}, nil
	case browser == "" || !same(proof, browserProof(f, browser)):
		return Page{Stage: OtherBrowser}, nil
	}
	config, err := s.config(ctx, p)
	if err != nil {
		return Page{}, err
	}
	var page Page
	if err := s.detach(ctx, func(ctx context.Context) (err error) {
		page, err = s.redeem(ctx, f, p, config, query)
		return err
	}); err != nil {
		return Page{}, err
	}
	return page, nil
}

// redeem commits that the link is used before it spends the code, since a provider that sees a code twice revokes what it gave.
func (s *Service) redeem(ctx context.Context, f flow, p provider, config *oauth2.Config, query url.Values) (Page, error) {
	first := false
	if err := s.transact(ctx, func(tx *rows.Tx) {
		current, _ := s.flow(&tx.Reader, f.handle())
		if first = current.Secret == f.Secret && current.Redeemed.IsZero(); first {
			current.Redeemed = wall.Now()
			s.saveFlow(tx, current, current.Due)
		}
	}); err != nil || !first {
		return Page{Stage: Used}, err
	}
	token, failure := exchange(ctx, f, p, config, query)
	f, err := s.conclude(ctx, f, token, failure)
	return f.outcome(), err
}

func exchange(ctx context.Context, f flow, p provider, config *oauth2.Config, query url.Values) (_ *oauth2.Token, failure string) {
	switch issuer := strings.TrimRight(query.Get("iss"), "/"); {
	case issuer != "" && p.Issuer != "" && issuer != strings.TrimRight(p.Issuer, "/"):
		return nil, "the answer came from another issuer"
	case errorCode.MatchString(query.Get("error")):
		return nil, "it answered " + query.Get("error")
	case query.Get("code") == "":
		return nil, "it sent no code"
	}
	token, err := config.Exchange(withClient(ctx, newClient()), query.Get("code"), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return nil, describe(err)
	}
	return token, ""
}

// Device is the page of a device flow's link.
func (s *Service) Device(ctx context.Context, id string) (Page, error) {
	f, p, err := s.find(ctx, id, linkProof)
	switch {
	case err != nil || f.Device == nil:
		return Page{Stage: Expired}, err
	case !f.live():
		return f.outcome(), nil
	}
	return Page{Stage: EnterCode, Account: f.Account, Scopes: p.Scopes, Link: f.Device.URL, Code: f.Device.UserCode}, nil
}

// outcome is the page of a flow that has ended.
func (f flow) outcome() Page {
	switch {
	case f.Connected:
		return Page{Stage: Connected, Account: f.Account}
	case f.Failure != "":
		return Page{Stage: Failed, Account: f.Account, Failure: f.Failure}
	}
	return Page{Stage: Expired}
}
