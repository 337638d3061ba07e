package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/wardrikd/wardrik/fsm/capability"
)

const (
	// noResource, as a provider's resource, turns RFC 8707 off.
	noResource = "none"
	// maxBindingBytes bounds what a server or an issuer can have us store in each flow and grant.
	maxBindingBytes = 16 << 10
)

// binding is what a sign-in settles as it begins. Its grant keeps it, so nothing that a
// server says later can send a token elsewhere. Its JSON is part of both their stored formats.
type binding struct {
	// Servers are the only ones that may be sent the token. With none, any that names the provider may.
	Servers []string `json:"servers,omitempty"`
	// Resource goes with each request to the provider, by RFC 8707.
	Resource string `json:"resource,omitempty"`
	// Scopes and Client are set where Settings gives no client_id.
	Scopes []string `json:"scopes,omitempty"`
	Client *client  `json:"client,omitempty"`
	// Endpoints are set where only a server vouches for the issuer. They are the ones that were checked.
	Endpoints *endpoints `json:"endpoints,omitempty"`
}

// serves reports whether the provider's servers are all among those that the sign-in was for.
func (b binding) serves(p provider) bool {
	stranger := func(server string) bool { return !slices.Contains(b.Servers, server) }
	return len(b.Servers) == 0 || !slices.ContainsFunc(p.servers, stranger)
}

// bind settles a new sign-in, with discovery and registration for what Settings leaves out.
func (s *Service) bind(ctx context.Context, p provider) (binding, error) {
	// Settings that need a binding prove the level, even to a replica that has yet to note it.
	if s.store.Level() < capability.Level2 && p.ClientID != "" && p.Resource == "" {
		return binding{}, nil
	}
	b := binding{Servers: p.servers}
	// Servers that share a provider share its token, which therefore names none of them.
	if len(p.servers) == 1 && !holdsSecret(p.servers[0]) {
		b.Resource = p.servers[0]
	}
	if p.ClientID == "" {
		if err := s.bindClient(ctx, p, &b); err != nil {
			return binding{}, p.failed(err)
		}
	}
	b.Resource = cmp.Or(p.Resource, b.Resource)
	if b.Resource == noResource {
		b.Resource = ""
	}
	return b, nil
}

func (s *Service) bindClient(ctx context.Context, p provider, b *binding) error {
	issuer := p.Issuer
	b.Scopes = p.Scopes
	if p.discovers() {
		if len(p.servers) != 1 {
			return errors.New("with no issuer, it must be the provider of exactly one server")
		}
		said, err := discoverProtection(ctx, p.httpClient(), p.servers[0])
		if err != nil {
			return err
		}
		issuer, b.Resource = said.Issuers[0], said.Resource
		if len(b.Scopes) == 0 {
			b.Scopes = said.Scopes
		}
	}
	found, err := s.endpoints(ctx, p, issuer)
	if err != nil {
		return err
	}
	if p.discovers() && !p.usesDevice() {
		if err := found.checkStranger(); err != nil {
			return err
		}
	}
	// Some issuers give no refresh token without it. Alone, it would displace their default scopes.
	const offline = "offline_access"
	if len(b.Scopes) > 0 && slices.Contains(found.Scopes, offline) && !slices.Contains(b.Scopes, offline) {
		b.Scopes = append(slices.Clone(b.Scopes), offline)
	}
	size := len(issuer) + len(b.Resource) + len(strings.Join(b.Scopes, " "))
	if size+len(found.Authorization)+len(found.Token)+len(found.Device) > maxBindingBytes {
		return errors.New("its server's metadata is too long")
	}
	if p.discovers() {
		b.Endpoints = &endpoints{
			Authorization: found.Authorization, Token: found.Token, Device: found.Device,
			NamesItself: found.NamesItself,
		}
	}
	b.Client, err = s.client(ctx, p, issuer, found, b.Scopes)
	return err
}

// boundEndpoints does not ask a stranger again. It could pass checkStranger with an honest
// issuer's endpoints, and then name its own to the node that holds the code or the refresh token.
func (s *Service) boundEndpoints(ctx context.Context, p provider, b binding, issuer string) (endpoints, error) {
	if b.Endpoints != nil {
		return *b.Endpoints, nil
	}
	return s.endpoints(ctx, p, issuer)
}

// checkStranger refuses an issuer that only a server vouches for, unless a code is safe with it.
func (e endpoints) checkStranger() error {
	if !slices.Contains(e.ChallengeMethods, "S256") {
		return errors.New("its issuer does not offer PKCE with S256; if it has it, give the issuer in Settings")
	}
	// Otherwise it could send the person to an honest issuer, and have that one's code brought to itself.
	if !e.NamesItself && site(e.Authorization) != site(e.Token) {
		return errors.New(
			"its issuer takes codes at another site than gives them; if you trust it, give it in Settings")
	}
	return nil
}

// site is the domain that an address's owner registered, or else its host.
func site(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := strings.ToLower(parsed.Hostname())
	domain, _ := publicsuffix.EffectiveTLDPlusOne(host) // an IP address has none
	return cmp.Or(domain, host)
}

// mayOmitResource reports whether a refusal may be about a resource that nobody asked us to send.
// Only a provider that Settings vouches for is asked again without it.
func (p provider) mayOmitResource(b binding, code string) bool {
	aboutResource := code == "invalid_target" || code == "invalid_resource" || code == "invalid_request"
	return aboutResource && b.Resource != "" && p.Resource == "" && !p.discovers()
}
