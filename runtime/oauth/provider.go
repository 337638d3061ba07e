package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/rows"
	"github.com/wardrikd/wardrik/runtime/settings"
)

const (
	// requestTimeout bounds each request to a provider.
	requestTimeout = 15 * time.Second
	// claimTime is how long others leave a code or a refresh token to the node that is spending it.
	claimTime = requestTimeout + 5*time.Second
)

// provider is one of Settings.
type provider struct {
	protocol.OAuthProvider
	name string
	// page is the public URL of the pages, with no slash at its end, or "".
	page string
}

func (s *Service) provider(r *rows.Reader, name string) (provider, error) {
	all := s.settings.OAuth(r)
	listed, ok := all.Providers[name]
	if !ok && r.Err() == nil {
		return provider{}, protocol.Errorf(protocol.NotFound, "provider: Settings has no %.64q in oauth.providers", name)
	}
	return provider{OAuthProvider: listed, name: name, page: strings.TrimRight(all.Page, "/")}, r.Err()
}

// registration changes when the name comes to mean another application or
// another server, which must not be sent what the first one granted.
func (p provider) registration() string {
	return digest(strings.TrimRight(p.Issuer, "/"), p.TokenEndpoint, p.ClientID)
}

func (p provider) usesDevice() bool { return p.Flow == "device" }

// failed is what a caller is told when the provider is at fault, or its entry in Settings.
func (p provider) failed(err error) error {
	return protocol.Errorf(protocol.Unavailable, "provider %s: %s", p.name, describe(err))
}

// config is the library's view of the provider, with its endpoints found and its secret filled in.
func (s *Service) config(ctx context.Context, p provider) (*oauth2.Config, error) {
	secret, err := settings.Expand(p.ClientSecret, s.settings.DeploymentSecrets(rows.NewReader(s.store)))
	if err != nil {
		return nil, p.failed(fmt.Errorf("client_secret: %w", err))
	}
	found, err := s.endpoints(ctx, p)
	if err != nil {
		return nil, p.failed(err)
	}
	// Left to guess the style, the library would send a code or a refresh token twice.
	style := oauth2.AuthStyleInParams
	if secret != "" && found.onlyBasic() {
		style = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: secret, Scopes: p.Scopes, RedirectURL: p.page + "/callback",
		Endpoint: oauth2.Endpoint{AuthURL: found.Authorization, TokenURL: found.Token, DeviceAuthURL: found.Device, AuthStyle: style},
	}, nil
}

// newClient follows no redirect, which would take a secret elsewhere. It reuses
// no connection, so that a failure on an old one never leaves a refresh in doubt.
func newClient() *http.Client {
	return &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}
}

// withClient is how the library takes its HTTP client.
func withClient(ctx context.Context, client *http.Client) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, client)
}

// answerOf returns the status and the error code of a provider's refusal, or zeros if err is none.
// GitHub refuses with status 200, so it is the code that counts.
func answerOf(err error) (status int, code string) {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return refusal.Response.StatusCode, refusal.ErrorCode
	}
	return 0, ""
}

var errorCode = regexp.MustCompile(`^[A-Za-z_]{1,48}$`)

// describe keeps an error's code or status, and nothing else that the provider wrote: that may quote a secret.
func describe(err error) string {
	status, code := answerOf(err)
	request, unanswered := errors.AsType[*url.Error](err)
	switch {
	case errorCode.MatchString(code):
		return "it answered " + code
	case status != 0:
		return fmt.Sprintf("it answered HTTP %d", status)
	case unanswered:
		return "it did not answer: " + request.Err.Error()
	}
	return err.Error()
}
