package oauth

import (
	"cmp"
	"context"
	"encoding/json"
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

// endpoints is what a discovery document says.
type endpoints struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Device        string   `json:"device_authorization_endpoint"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// or fills the gaps in e.
func (e endpoints) or(other endpoints) endpoints {
	e.Authorization, e.Token, e.Device = cmp.Or(e.Authorization, other.Authorization), cmp.Or(e.Token, other.Token), cmp.Or(e.Device, other.Device)
	e.AuthMethods = slices.Concat(e.AuthMethods, other.AuthMethods)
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
	return slices.Contains(e.AuthMethods, "client_secret_basic") && !slices.Contains(e.AuthMethods, "client_secret_post")
}

// endpoints takes those that Settings gives, and discovers the rest.
func (s *Service) endpoints(ctx context.Context, p provider) (endpoints, error) {
	given := endpoints{Authorization: p.AuthorizationEndpoint, Token: p.TokenEndpoint, Device: p.DeviceAuthorizationEndpoint}
	if given.lacks(p) == "" {
		return given, nil
	}
	issuer := strings.TrimRight(p.Issuer, "/")
	found, known := s.discovered.get(issuer)
	if !known {
		var err error
		if found, err = discover(ctx, issuer); err != nil {
			return given, err
		}
		s.discovered.put(issuer, found, discoveryLifetime)
	}
	if found = given.or(found); found.lacks(p) != "" {
		return found, fmt.Errorf("its discovery document has no %s; give it in Settings", found.lacks(p))
	}
	return found, nil
}

// discover reads the issuer's document at the place of RFC 8414, or else at OpenID Connect's.
func discover(ctx context.Context, issuer string) (endpoints, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return endpoints{}, err
	}
	origin := address.Scheme + "://" + address.Host
	found, err := fetchDocument(ctx, issuer, origin+"/.well-known/oauth-authorization-server"+address.EscapedPath())
	if address.Path == gitHubPath {
		// GitHub's document has not always named its device endpoint, nor always been there.
		return found.or(endpoints{Authorization: issuer + "/authorize", Token: issuer + "/access_token", Device: origin + "/login/device/code"}), ctx.Err()
	}
	if err != nil {
		found, err = fetchDocument(ctx, issuer, issuer+"/.well-known/openid-configuration")
	}
	if err != nil {
		return found, fmt.Errorf("discovery failed: %s; check the issuer, or give the endpoints in Settings", describe(err))
	}
	return found, nil
}

func fetchDocument(ctx context.Context, issuer, address string) (endpoints, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return endpoints{}, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := newClient().Do(request)
	if err != nil {
		return endpoints{}, err
	}
	defer response.Body.Close()
	var found endpoints
	switch {
	case response.StatusCode != http.StatusOK:
		return endpoints{}, fmt.Errorf("%s answered HTTP %d", address, response.StatusCode)
	case json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&found) != nil:
		return endpoints{}, fmt.Errorf("%s is not a discovery document", address)
	case strings.TrimRight(found.Issuer, "/") != issuer:
		return endpoints{}, fmt.Errorf("%s is the document of another issuer, %.200q", address, found.Issuer)
	}
	for _, endpoint := range []string{found.Authorization, found.Token, found.Device} {
		if endpoint != "" && !asSecure(endpoint, issuer) {
			return endpoints{}, fmt.Errorf("%s names %.200q, which is not an https URL", address, endpoint)
		}
	}
	return found, nil
}

// asSecure reports whether address is an https URL, or an http one that came from such a source.
func asSecure(address, source string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") && strings.HasPrefix(source, "http://")
}
