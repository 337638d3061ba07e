package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// protection is what a server says of its sign-in, by RFC 9728.
type protection struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// resourceOf is a server's URL as RFC 8707 names it: without the parts that may hold a credential.
// A reference to a secret in its host or path stays as it was written.
func resourceOf(serverURL string) string {
	address, _, _ := strings.Cut(serverURL, "#")
	address, _, _ = strings.Cut(address, "?")
	parsed, err := url.Parse(address)
	if err != nil || holdsSecret(address) {
		return address
	}
	parsed.User, parsed.Host = nil, strings.ToLower(parsed.Host)
	return parsed.String()
}

func holdsSecret(text string) bool { return strings.Contains(text, "${") }

func origin(address *url.URL) string { return address.Scheme + "://" + address.Host }

// discoverProtection asks a server who signs people in for it.
func discoverProtection(ctx context.Context, client *http.Client, server string) (protection, error) {
	address, err := url.Parse(server)
	if err != nil || holdsSecret(server) {
		return protection{}, errors.New("its server's url holds a secret; give the issuer in Settings")
	}
	challenge, err := fetchChallenge(ctx, client, server)
	if err != nil {
		return protection{}, err
	}
	wellKnown := origin(address) + "/.well-known/oauth-protected-resource"
	places := []string{wellKnown + strings.TrimRight(address.EscapedPath(), "/"), wellKnown}
	if named := challenge["resource_metadata"]; named != "" {
		if !asSecure(named, server) {
			return protection{}, fmt.Errorf("its server names %.200q, which is not an https URL", named)
		}
		places = []string{named}
	}
	found, err := fetchFirst[protection](ctx, client, places)
	if errors.Is(err, errNoDocument) && challenge["resource_metadata"] == "" {
		// Before MCP took up RFC 9728, a server was its own issuer.
		found, err = protection{Resource: server, Issuers: []string{origin(address)}}, nil
	}
	switch {
	case err != nil:
		return protection{}, err
	case !covers(found.Resource, address):
		// Or a server could have us fetch, and hand it, a token that is good at another.
		return protection{}, fmt.Errorf("its server claims to be another resource, %.200q", found.Resource)
	case len(found.Issuers) == 0 || !asSecure(found.Issuers[0], server):
		return protection{}, errors.New("its server names no issuer with an https URL")
	}
	if scope := challenge["scope"]; scope != "" {
		found.Scopes = strings.Fields(scope)
	}
	return found, nil
}

// covers reports whether resource is the server, or a path above it on the same origin.
func covers(resource string, server *url.URL) bool {
	claimed, err := url.Parse(resource)
	return err == nil && strings.EqualFold(origin(claimed), origin(server)) &&
		strings.HasPrefix(server.Path+"/", strings.TrimRight(claimed.Path, "/")+"/")
}

var challengeParameter = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))`)

// fetchChallenge returns the parameters of the WWW-Authenticate with which a server meets a stranger.
func fetchChallenge(ctx context.Context, client *http.Client, server string) (map[string]string, error) {
	ping := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server, ping)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	header := strings.Join(response.Header.Values("WWW-Authenticate"), ",")
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(header, -1) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return parameters, nil
}
