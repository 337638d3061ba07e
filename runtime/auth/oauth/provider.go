package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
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
	// servers are the resources of the servers that use it, sorted and each once.
	servers []string
}

// provider returns one that Settings lists, or else that of the server with this name, if it has only a URL.
func (s *Service) provider(r *rows.Reader, name string) (provider, error) {
	all, servers := s.settings.OAuth(r), s.settings.MCPServers(r)
	listed, isListed := all.Providers[name]
	p := provider{OAuthProvider: listed, name: name, page: strings.TrimRight(all.Page, "/")}
	switch {
	case isListed:
		for _, server := range servers {
			if server.OAuth == name {
				p.servers = append(p.servers, resourceOf(server.URL))
			}
		}
		slices.Sort(p.servers)
		p.servers = slices.Compact(p.servers)
	case s.IsOwnProvider(r, name):
		p.servers = []string{resourceOf(servers[name].URL)}
		if p.page == "" {
			p.Flow = "device"
		}
	case r.Err() == nil:
		return provider{}, protocol.Errorf(protocol.NotFound, "provider: Settings has no %.64q in oauth.providers",
			name)
	}
	return p, r.Err()
}

// IsOwnProvider reports whether a server is signed in to under its own name, should it ask for that.
// It is one for which Settings has a URL, and nothing that could be a credential.
func (s *Service) IsOwnProvider(r *rows.Reader, name string) bool {
	if s.store.Level() < capability.Level2 {
		return false
	}
	server := s.settings.MCPServers(r)[name]
	_, taken := s.settings.OAuth(r).Providers[name]
	return !taken && server.URL != "" && server.OAuth == "" && len(server.Headers) == 0 && !holdsSecret(server.URL)
}

// Providers names, in order, those that Settings lists and the servers that the principal has signed in to.
func (s *Service) Providers(r *rows.Reader, principal string) []string {
	names := slices.Collect(maps.Keys(s.settings.OAuth(r).Providers))
	for name := range s.settings.MCPServers(r) {
		if s.IsOwnProvider(r, name) && s.Connected(r, Account{Principal: principal, Provider: name}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// discovers reports whether it is the provider's server, and not Settings, that names the issuer.
func (p provider) discovers() bool { return p.Issuer == "" && p.ClientID == "" }

func (p provider) scopes(b binding) []string {
	if b.Client != nil {
		return b.Scopes
	}
	return p.Scopes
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

// httpClient follows no redirect, which would take a secret elsewhere.
func (p provider) httpClient() *http.Client {
	via := &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     newTransport(),
	}
	if p.discovers() {
		via.Transport = publicOnly{serverHost: p.serverHost()}
	}
	return via
}

func (p provider) serverHost() string {
	if len(p.servers) != 1 {
		return ""
	}
	address, err := url.Parse(p.servers[0])
	if err != nil {
		return ""
	}
	return address.Hostname()
}

// newTransport reuses no connection, so that a failure on an old one never leaves a refresh in doubt.
func newTransport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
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

// unknownClient is the code with which a provider refuses a client's credentials.
const unknownClient = "invalid_client"

func answeredWith(code string) string { return "it answered " + code }

// describe keeps an error's code or status, and nothing else that the provider wrote: that may quote a secret.
func describe(err error) string {
	status, code := answerOf(err)
	request, unanswered := errors.AsType[*url.Error](err)
	switch {
	case errorCode.MatchString(code):
		return answeredWith(code)
	case status != 0:
		return fmt.Sprintf("it answered HTTP %d", status)
	case unanswered && errors.Is(err, errInternal):
		return fmt.Sprintf("%.200q was not asked: %v", request.URL, errInternal)
	case unanswered:
		return "it did not answer: " + request.Err.Error()
	}
	return err.Error()
}
