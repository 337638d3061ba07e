package oauth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// application is all that one sign-in or grant needs to talk to its provider.
type application struct {
	oauth2.Config
	via      *http.Client
	resource string
	issuer   string
	// namesItself means that the issuer has promised an iss in each answer, by RFC 9207.
	namesItself bool
}

// application finds the provider's endpoints, and fills in its secret.
func (s *Service) application(ctx context.Context, p provider, b binding) (*application, error) {
	secret, err := settings.Expand(p.ClientSecret, s.settings.DeploymentSecrets(rows.NewReader(s.store)))
	if err != nil {
		return nil, p.failed(fmt.Errorf("client_secret: %w", err))
	}
	c := client{Issuer: p.Issuer, ID: p.ClientID, Secret: secret}
	if b.Client != nil {
		c = *b.Client
	}
	found, err := s.boundEndpoints(ctx, p, b, c.Issuer)
	if err != nil {
		return nil, p.failed(err)
	}
	// Left to guess the style, the library would send a code or a refresh token twice.
	style := oauth2.AuthStyleInParams
	if c.Secret != "" && (c.Basic || b.Client == nil && found.onlyBasic()) {
		style = oauth2.AuthStyleInHeader
	}
	return &application{
		Config: oauth2.Config{
			ClientID: c.ID, ClientSecret: c.Secret, Scopes: p.scopes(b), RedirectURL: p.page + "/callback",
			Endpoint: oauth2.Endpoint{
				AuthURL: found.Authorization, TokenURL: found.Token, DeviceAuthURL: found.Device, AuthStyle: style,
			},
		},
		via: p.httpClient(), resource: b.Resource, issuer: c.Issuer, namesItself: found.NamesItself,
	}, nil
}

// options adds the resource to those of a request for authorization.
func (a *application) options(options ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	if a.resource == "" {
		return options
	}
	return append(options, oauth2.SetAuthURLParam("resource", a.resource))
}

// token makes one request to the token endpoint. The library's own methods would
// leave the resource out of a refresh, and poll for a device in this node's memory.
func (a *application) token(ctx context.Context, params url.Values) (*oauth2.Token, error) {
	if a.resource != "" {
		params.Set("resource", a.resource)
	}
	request := clientcredentials.Config{
		ClientID: a.ClientID, ClientSecret: a.ClientSecret, EndpointParams: params,
		TokenURL: a.Endpoint.TokenURL, AuthStyle: a.Endpoint.AuthStyle,
	}
	return request.Token(withClient(ctx, a.via))
}
