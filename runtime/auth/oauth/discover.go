package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	discoveryLifetime = time.Hour
	maxDocumentBytes  = 1 << 20
	// gitHubPath is the path of the issuer on github.com, and on GitHub's Enterprise servers.
	gitHubPath = "/login/oauth"
)

var errNoDocument = errors.New("no discovery document")

// endpoints is what a discovery document says.
type endpoints struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Device        string   `json:"device_authorization_endpoint"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`

	Registration         string   `json:"registration_endpoint"`
	Scopes               []string `json:"scopes_supported"`
	ChallengeMethods     []string `json:"code_challenge_methods_supported"`
	ReadsClientDocuments bool     `json:"client_id_metadata_document_supported"`
	NamesItself          bool     `json:"authorization_response_iss_parameter_supported"`
}

// or fills the gaps in e's endpoints.
func (e endpoints) or(other endpoints) endpoints {
	e.Authorization, e.Token, e.Device = cmp.Or(e.Authorization, other.Authorization), cmp.Or(e.Token,
		other.Token), cmp.Or(e.Device, other.Device)
	return e
}

// lacks names an endpoint that the provider's flow needs and e does not have, or is "".
func (e endpoints) lacks(p provider) string {
	switch {
	case p.usesDevice() && e.Device == "":
		return "device_authorization_endpoint"
	case !p.usesDevice() && e.Authorization == "":
		return "authorization_endpoint"
	case e.Token == "":
		return "token_endpoint"
	}
	return ""
}

func (e endpoints) onlyBasic() bool {
	return slices.Contains(e.AuthMethods, "client_secret_basic") &&
		!slices.Contains(e.AuthMethods, "client_secret_post")
}

// endpoints takes those that Settings gives, and discovers the rest.
func (s *Service) endpoints(ctx context.Context, p provider, issuer string) (endpoints, error) {
	given := endpoints{
		Authorization: p.AuthorizationEndpoint, Token: p.TokenEndpoint, Device: p.DeviceAuthorizationEndpoint,
	}
	if given.lacks(p) == "" && p.ClientID != "" {
		return given, nil
	}
	issuer = strings.TrimRight(issuer, "/")
	key := issuer
	if p.discovers() { // it may not be able to reach what another provider can
		key = digest(issuer, p.serverHost())
	}
	found, known := s.discovered.get(key)
	if !known {
		var err error
		found, err = discover(ctx, p.httpClient(), issuer)
		if err != nil {
			return given, err
		}
		s.discovered.put(key, found, discoveryLifetime)
	}
	given = given.or(found)
	found.Authorization, found.Token, found.Device = given.Authorization, given.Token, given.Device
	switch missing := found.lacks(p); {
	case missing == "":
		return found, nil
	case p.discovers() && p.page == "":
		return found, errors.New("it has no device flow, and the browser flow needs oauth.page in Settings")
	default:
		return found, fmt.Errorf("its discovery document has no %s; give it in Settings", missing)
	}
}

// discover reads the issuer's document at the place of RFC 8414, or else at one of OpenID Connect's.
func discover(ctx context.Context, via *http.Client, issuer string) (endpoints, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return endpoints{}, err
	}
	places := []string{origin(address) + "/.well-known/oauth-authorization-server" + address.EscapedPath()}
	if address.Path == gitHubPath {
		// GitHub's document has not always named its device endpoint, nor always been there.
		found, _ := fetchEndpoints(ctx, via, issuer, places[0])
		return found.or(endpoints{
			Authorization: issuer + "/authorize", Token: issuer + "/access_token",
			Device: origin(address) + "/login/device/code",
		}), ctx.Err()
	}
	if address.Path != "" {
		places = append(places, origin(address)+"/.well-known/openid-configuration"+address.EscapedPath())
	}
	var failure error
	for _, place := range append(places, issuer+"/.well-known/openid-configuration") {
		found, err := fetchEndpoints(ctx, via, issuer, place)
		if err == nil {
			return found, nil
		}
		// A document that is wrong says more than one that is missing.
		if failure == nil || errors.Is(failure, errNoDocument) {
			failure = err
		}
	}
	return endpoints{}, fmt.Errorf(
		"discovery failed: %s; check the issuer, or give the endpoints in Settings", describe(failure))
}

func fetchEndpoints(ctx context.Context, via *http.Client, issuer, address string) (endpoints, error) {
	found, err := fetchDocument[endpoints](ctx, via, address)
	if err != nil {
		return endpoints{}, err
	}
	if strings.TrimRight(found.Issuer, "/") != issuer {
		return endpoints{}, fmt.Errorf("%.200s is the document of another issuer, %.200q", address, found.Issuer)
	}
	for _, endpoint := range []string{found.Authorization, found.Token, found.Device, found.Registration} {
		if endpoint != "" && !asSecure(endpoint, issuer) {
			return endpoints{}, fmt.Errorf("%.200s names %.200q, which is not an https URL", address, endpoint)
		}
	}
	return found, nil
}

// fetchFirst returns the document at the first of places that has one.
func fetchFirst[T any](ctx context.Context, via *http.Client, places []string) (found T, err error) {
	for _, place := range places {
		found, err = fetchDocument[T](ctx, via, place)
		if !errors.Is(err, errNoDocument) {
			break
		}
	}
	return found, err
}

func fetchDocument[T any](ctx context.Context, via *http.Client, address string) (found T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return found, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := via.Do(request)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return found, fmt.Errorf("%w: %.200s answered HTTP %d", errNoDocument, address, response.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&found) != nil {
		return found, fmt.Errorf("%w: %.200s is not a discovery document", errNoDocument, address)
	}
	return found, nil
}

// asSecure reports whether address is an https URL, or an http one that came from such a source.
func asSecure(address, source string) bool {
	return strings.HasPrefix(address, "https://") ||
		strings.HasPrefix(address, "http://") && strings.HasPrefix(source, "http://")
}
