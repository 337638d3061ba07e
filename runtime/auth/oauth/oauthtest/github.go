// Package oauthtest has a provider that departs from the RFCs as GitHub does,
// and an MCP server that takes its tokens.
//
// It is internal to Wardrik and may change in any release.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/protocol"
)

const clientID = "Iv1.wardrik"

// GitHub refuses with status 200 and codes of its own, answers with a form unless it is asked for JSON, leaves its
// device endpoint out of its discovery document, and rotates refresh tokens. It fails the test if one is spent twice.
type GitHub struct {
	*httptest.Server
	ClientSecret string
	t            testing.TB

	mu       sync.Mutex
	lifetime int
	front    func(form url.Values, serve func(http.ResponseWriter), w http.ResponseWriter)
	codes    map[string]url.Values // the query that each was given for
	devices  map[string]string     // a user code by its device code
	entered  map[string]string     // the rest are users, by user code and by token
	access   map[string]string
	refresh  map[string]string
	issued   []string
	requests map[string]int // by grant type
}

// NewGitHub starts one, which stops with the test. Its MCP server is at /mcp.
func NewGitHub(t testing.TB) *GitHub {
	g := &GitHub{
		t: t, ClientSecret: rand.Text(), codes: map[string]url.Values{}, devices: map[string]string{},
		entered: map[string]string{},
		access:  map[string]string{}, refresh: map[string]string{}, requests: map[string]int{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server/login/oauth",
		func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w,
				`{"issuer": "%s", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/access_token"}`, g.issuer())
		})
	mux.HandleFunc("GET /login/oauth/authorize", g.authorize)
	mux.HandleFunc("POST /login/device/code", g.deviceCode)
	mux.HandleFunc("POST /login/oauth/access_token", g.token)
	mux.Handle("/mcp", MCP(func(token string) string { return locked(g, func() string { return g.access[token] }) }))
	g.Server = httptest.NewServer(mux)
	t.Cleanup(g.Close)
	return g
}

func locked[T any](g *GitHub, read func() T) T {
	g.mu.Lock()
	defer g.mu.Unlock()
	return read()
}

func (g *GitHub) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *GitHub) issuer() string { return g.URL + "/login/oauth" }

// Provider is its entry in Settings, given the name of the secret that holds ClientSecret.
func (g *GitHub) Provider(flow, secret string) protocol.OAuthProvider {
	return protocol.OAuthProvider{
		Issuer: g.issuer(), ClientID: clientID, ClientSecret: "${" + secret + "}", Scopes: []string{"repo"}, Flow: flow,
	}
}

// Expiring makes later tokens last that many seconds, and come with a refresh token, as a GitHub App's do.
func (g *GitHub) Expiring(seconds int) { g.change(func() { g.lifetime = seconds }) }

// RevokeAccess has the MCP server refuse every access token so far.
func (g *GitHub) RevokeAccess() { g.change(func() { clear(g.access) }) }

// RevokeAll also voids the refresh tokens.
func (g *GitHub) RevokeAll() { g.change(func() { clear(g.access); clear(g.refresh) }) }

// Enter is a user entering a device's code. With no user, they decline.
func (g *GitHub) Enter(code, user string) { g.change(func() { g.entered[code] = user }) }

// Intercept puts front, unless it is nil, before the token endpoint, which serve stands for.
func (g *GitHub) Intercept(front func(form url.Values, serve func(http.ResponseWriter), w http.ResponseWriter)) {
	g.change(func() { g.front = front })
}

// Requests counts those that the token endpoint has served for a grant type, such as device_code.
func (g *GitHub) Requests(grant string) int {
	return locked(g, func() int { return g.requests[grant] })
}

// Secrets is every token, code and verifier that it has given out or been sent.
func (g *GitHub) Secrets() []string {
	return locked(g, func() []string { return append(slices.Clone(g.issued), g.ClientSecret) })
}

func (g *GitHub) mint(prefix string) string {
	g.issued = append(g.issued, prefix+rand.Text())
	return g.issued[len(g.issued)-1]
}

// authorize signs in the user that the query's login names. With none, they decline.
func (g *GitHub) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("client_id") != clientID || query.Get("code_challenge_method") != "S256" ||
		query.Get("scope") != "repo" {
		g.t.Errorf("authorize got %v", query)
	}
	back := url.Values{"state": query["state"], "iss": {g.issuer()}}
	if query.Get("login") == "" {
		back.Set("error", "access_denied")
	} else {
		g.change(func() { back.Set("code", g.mint("")); g.codes[back.Get("code")] = query })
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound) //nolint:gosec // a test chose it
}

type fields = map[string]any

func answer(w http.ResponseWriter, r *http.Request, body fields) {
	if r.Header.Get("Accept") == "application/json" {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_ = json.NewEncoder(w).Encode(body)
		return
	}
	form := url.Values{}
	for name, value := range body {
		form.Set(name, fmt.Sprint(value))
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	fmt.Fprint(w, form.Encode())
}

func (g *GitHub) deviceCode(w http.ResponseWriter, r *http.Request) {
	answer(w, r, locked(g, func() fields {
		device, user := g.mint(""), rand.Text()[:4]+"-"+rand.Text()[:4]
		g.devices[device] = user
		return fields{
			"device_code": device, "user_code": user, "verification_uri": g.URL + "/login/device", "expires_in": 900,
			"interval": 1,
		}
	}))
}

func (g *GitHub) token(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	serve := func(w http.ResponseWriter) { answer(w, r, locked(g, func() fields { return g.grant(r.PostForm) })) }
	g.mu.Lock()
	front := g.front
	g.mu.Unlock()
	if front != nil {
		front(r.PostForm, serve, w)
	} else {
		serve(w)
	}
}

func (g *GitHub) grant(form url.Values) fields {
	kind := strings.TrimPrefix(form.Get("grant_type"), "urn:ietf:params:oauth:grant-type:")
	g.requests[kind]++
	user, refusal := "", "incorrect_client_credentials"
	if form.Get("client_id") == clientID && (kind == "device_code" || form.Get("client_secret") == g.ClientSecret) {
		user, refusal = g.redeem(kind, form)
	}
	if user == "" {
		return fields{"error": refusal, "error_description": "You sent " + form.Encode()}
	}
	token := g.mint("ghu_")
	g.access[token] = user
	body := fields{"access_token": token, "token_type": "bearer", "scope": "repo"}
	if g.lifetime > 0 {
		next := g.mint("ghr_")
		g.refresh[next], body["refresh_token"], body["expires_in"] = user, next, g.lifetime
	}
	return body
}

// redeem returns whose the grant is, or else why it is refused.
func (g *GitHub) redeem(kind string, form url.Values) (user, refusal string) {
	switch kind {
	case "authorization_code":
		query, verifier := g.codes[form.Get("code")], form.Get("code_verifier")
		delete(g.codes, form.Get("code"))
		if query.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(verifier) &&
			query.Get("redirect_uri") == form.Get("redirect_uri") {
			user, g.issued = query.Get("login"), append(g.issued, verifier)
		}
		return user, "bad_verification_code"
	case "device_code":
		code, known := g.devices[form.Get("device_code")]
		user, entered := g.entered[code]
		if !known {
			return "", "incorrect_device_code"
		} else if !entered {
			return "", "authorization_pending"
		}
		delete(g.devices, form.Get("device_code"))
		return user, "access_denied"
	case "refresh_token":
		user, known := g.refresh[form.Get("refresh_token")]
		g.refresh[form.Get("refresh_token")] = ""
		if known && user == "" {
			g.t.Error("a refresh token was spent twice")
		}
		return user, "bad_refresh_token"
	}
	return "", "unsupported_grant_type"
}
