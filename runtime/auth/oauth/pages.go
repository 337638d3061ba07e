package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Stage is what a page has to say.
type Stage string

// The stages. Only the first four can lead to a connection.
const (
	Confirm      Stage = "confirm"       // go on to the provider
	Again        Stage = "again"         // go straight back there, to ask in another way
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
	app, err := s.application(ctx, p, f.binding)
	if err != nil {
		return Page{}, err
	}
	return Page{Stage: Confirm, Account: f.Account, Scopes: app.Scopes, Link: f.providerLink(app, browser)}, nil
}

func (f flow) providerLink(app *application, browser string) string {
	options := app.options(oauth2.S256ChallengeOption(f.Verifier))
	// OpenID Connect ignores offline_access without this.
	if slices.Contains(app.Scopes, "offline_access") && (f.Client != nil || slices.Contains(app.Scopes, "openid")) {
		options = append(options, oauth2.ApprovalForce)
	}
	return app.AuthCodeURL(f.handle()+stateProof(f)+"."+browserProof(f, browser), options...)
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
	app, err := s.application(ctx, p, f.binding)
	if err != nil {
		return Page{}, err
	}
	var page Page
	if err := s.detach(ctx, func(ctx context.Context) (err error) {
		page, err = s.redeem(ctx, f, p, app, query, browser)
		return err
	}); err != nil {
		return Page{}, err
	}
	return page, nil
}

// redeem commits that the link is used before it spends the code, since a provider that sees a code twice revokes what
// it gave.
func (s *Service) redeem(
	ctx context.Context, f flow, p provider, app *application, query url.Values, browser string,
) (Page, error) {
	first := false
	if err := s.transact(ctx, func(tx *rows.Tx) {
		current, _ := s.flow(&tx.Reader, f.handle())
		first = current.Secret == f.Secret && current.Redeemed.IsZero()
		if first {
			current.Redeemed = wall.Now()
			s.saveFlow(tx, current, current.Due)
		}
	}); err != nil || !first {
		return Page{Stage: Used}, err
	}
	token, code, failure := exchange(ctx, f, app, query)
	if p.mayOmitResource(f.binding, code) {
		return s.omitResource(ctx, f, app, browser)
	}
	f, err := s.conclude(ctx, f, token, failure)
	return f.outcome(), err
}

// omitResource gives a link one more use, in which the provider is not told the resource that it refused.
func (s *Service) omitResource(ctx context.Context, begun flow, app *application, browser string) (Page, error) {
	var page Page
	app.resource = ""
	err := s.transact(ctx, func(tx *rows.Tx) {
		page = Page{Stage: Expired}
		if f, _ := s.flow(&tx.Reader, begun.handle()); f.Secret == begun.Secret {
			f.Resource, f.Redeemed, f.Verifier = "", time.Time{}, oauth2.GenerateVerifier()
			s.saveFlow(tx, f, f.Due)
			page = Page{Stage: Again, Account: f.Account, Link: f.providerLink(app, browser)}
		}
	})
	return page, err
}

// exchange returns a token, or else a failure, with the provider's code for it if it gave one.
func exchange(ctx context.Context, f flow, app *application, query url.Values) (_ *oauth2.Token, code, failure string) {
	switch issuer := strings.TrimRight(query.Get("iss"), "/"); {
	case issuer != "" && app.issuer != "" && issuer != strings.TrimRight(app.issuer, "/"):
		return nil, "", "the answer came from another issuer"
	case issuer == "" && app.namesItself:
		return nil, "", "the answer did not name its issuer"
	case errorCode.MatchString(query.Get("error")):
		return nil, query.Get("error"), answeredWith(query.Get("error"))
	case query.Get("code") == "":
		return nil, "", "it sent no code"
	}
	token, err := app.Exchange(withClient(ctx, app.via), query.Get("code"),
		app.options(oauth2.VerifierOption(f.Verifier))...)
	if err != nil {
		_, code = answerOf(err)
		return nil, code, describe(err)
	}
	return token, "", ""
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
	return Page{
		Stage: EnterCode, Account: f.Account, Scopes: p.scopes(f.binding), Link: f.Device.URL, Code: f.Device.UserCode,
	}, nil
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
