package oauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	deviceGrant        = "urn:ietf:params:oauth:grant-type:device_code"
	clientDocumentPath = "/client.json"
)

// client is the application that the cluster registered with an issuer. Its JSON, sealed, is a stored format.
type client struct {
	// Issuer is the only one that is ever shown these credentials.
	Issuer string `json:"issuer"`
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// Basic means that Secret travels by HTTP Basic.
	Basic   bool      `json:"basic,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Request is a digest of what was registered, and where.
	Request string `json:"request,omitempty"`
}

// ClientMetadata describes the cluster to an issuer, by RFC 7591.
type ClientMetadata struct {
	ID              string   `json:"client_id,omitempty" doc:"The URL of this document."`
	Name            string   `json:"client_name" doc:"The name that people are shown."`
	ApplicationType string   `json:"application_type" doc:"web, or native if the pages are on loopback."`
	RedirectURIs    []string `json:"redirect_uris" doc:"The callback page."`
	GrantTypes      []string `json:"grant_types" doc:"The grants that it uses."`
	ResponseTypes   []string `json:"response_types" doc:"The responses that it asks for."`
	AuthMethod      string   `json:"token_endpoint_auth_method" doc:"How it proves itself."`
	Scope           string   `json:"scope,omitempty" doc:"The scopes that it may ask for."`
}

func (p provider) metadata() ClientMetadata {
	m := ClientMetadata{
		Name: "Wardrik", ApplicationType: "web", AuthMethod: "none", RedirectURIs: []string{p.page + "/callback"},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
	if p.usesDevice() {
		m.GrantTypes, m.RedirectURIs, m.ResponseTypes = []string{deviceGrant, "refresh_token"}, []string{}, []string{}
	}
	if p.usesDevice() || isLoopback(p.page) {
		m.ApplicationType = "native"
	}
	return m
}

// ClientDocument is the client ID metadata document, whose own URL is a client's ID at an issuer that reads it.
func (s *Service) ClientDocument(r *rows.Reader) (ClientMetadata, error) {
	p := provider{page: strings.TrimRight(s.settings.OAuth(r).Page, "/")}
	if p.page == "" && r.Err() == nil {
		return ClientMetadata{}, protocol.Errorf(protocol.NotFound, "Settings has no oauth.page")
	}
	document := p.metadata()
	document.ID = p.page + clientDocumentPath
	return document, r.Err()
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name is no loopback address
	return parsed.Hostname() == "localhost" || ip.IsLoopback()
}

// client returns the provider's registered client, and registers one if there is none that fits.
// Of nodes that register at once, the first to commit wins, and all use its client.
func (s *Service) client(
	ctx context.Context, p provider, issuer string, found endpoints, scopes []string,
) (*client, error) {
	// Registration comes first, since it also works where the issuer cannot reach our pages.
	switch {
	case found.Registration != "":
	case found.ReadsClientDocuments && strings.HasPrefix(p.page, "https://") && !p.usesDevice():
		return &client{Issuer: issuer, ID: p.page + clientDocumentPath}, nil
	case found.ReadsClientDocuments:
		return nil, errors.New("its issuer needs the browser flow and an https oauth.page, or a client_id in Settings")
	default:
		return nil, errors.New("its issuer registers no clients; give it an issuer and a client_id in Settings")
	}
	metadata := p.metadata()
	metadata.AuthMethod, metadata.Scope = found.authMethod(), strings.Join(scopes, " ")
	body, _ := json.Marshal(metadata) // strings always encode
	key, request := rows.SignInClient(p.name), digest(issuer, string(body))
	stored := func(r *rows.Reader) (c client, fits bool) {
		exists := s.open(r, key, &c)
		outlastsLink := c.Expires.IsZero() || c.Expires.After(wall.Now().Add(s.Lifetime))
		return c, exists && c.Request == request && outlastsLink
	}
	if c, fits := stored(rows.NewReader(s.store)); fits {
		return &c, nil
	}
	fresh, err := register(ctx, p.httpClient(), found.Registration, body, metadata.AuthMethod)
	if err != nil {
		return nil, fmt.Errorf("registration failed: %s", describe(err))
	}
	fresh.Issuer, fresh.Request = issuer, request

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var chosen client
	err = s.transact(ctx, func(tx *rows.Tx) {
		var fits bool
		chosen, fits = stored(&tx.Reader)
		if !fits {
			chosen = fresh
			s.sweepClients(tx)
			s.seal(tx, key, fresh)
		}
	})
	return &chosen, err
}

// authMethod prefers a public client, whose secret cannot expire.
func (e endpoints) authMethod() string {
	for _, method := range []string{"none", "client_secret_post"} {
		if slices.Contains(e.AuthMethods, method) {
			return method
		}
	}
	return "client_secret_basic"
}

func register(ctx context.Context, via *http.Client, endpoint string, body []byte, method string) (client, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return client{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := via.Do(request)
	if err != nil {
		return client{}, err
	}
	defer response.Body.Close()
	answer := struct {
		ID      string `json:"client_id"`
		Secret  string `json:"client_secret"`
		Expires int64  `json:"client_secret_expires_at"`
		Method  string `json:"token_endpoint_auth_method"`
		Error   string `json:"error"`
	}{Method: method}
	err = json.NewDecoder(io.LimitReader(response.Body, maxBindingBytes)).Decode(&answer)
	switch {
	case errorCode.MatchString(answer.Error):
		return client{}, errors.New(answeredWith(answer.Error))
	case err != nil || answer.ID == "" || response.StatusCode >= http.StatusMultipleChoices:
		return client{}, fmt.Errorf("it answered HTTP %d, and gave no client", response.StatusCode)
	}
	c := client{ID: answer.ID, Secret: answer.Secret, Basic: answer.Method == "client_secret_basic"}
	// A time too far off to store is as good as never.
	if expires := time.Unix(answer.Expires, 0); answer.Expires > 0 && answer.Expires < 1<<37 {
		c.Expires = expires
	}
	return c, nil
}

// forgetClient has the provider's next sign-in register anew. Grants keep the client that they were made with.
func (s *Service) forgetClient(tx *rows.Tx, providerName string, used *client) {
	var stored client
	if key := rows.SignInClient(providerName); used != nil && s.open(&tx.Reader, key, &stored) && stored.ID == used.ID {
		tx.Delete(key)
	}
}

// sweepClients deletes the clients of providers that have left Settings.
func (s *Service) sweepClients(tx *rows.Tx) {
	prefix := rows.SignInClient("")
	var names []string
	tx.Scan(fsm.Prefix(prefix), func(key string, _ fsm.Row) bool {
		names = append(names, strings.TrimPrefix(key, prefix))
		return true
	})
	for _, name := range names {
		if _, err := s.provider(&tx.Reader, name); err != nil {
			tx.Delete(rows.SignInClient(name))
		}
	}
}
