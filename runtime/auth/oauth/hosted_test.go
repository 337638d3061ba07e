package oauth_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// hosted is an MCP server that is its own issuer. Tests edit its documents before the first request.
type hosted struct {
	URL                string
	protection, issuer map[string]any
	refusesResource    bool

	mu      sync.Mutex
	seen    []string // each request to the issuer, with its resource
	clients int
	client  string // the only one that it knows
	token   string // the only one that it takes
}

func newHosted(t *testing.T) *hosted {
	h := &hosted{client: "given"}
	tools := oauthtest.MCP(func(token string) string {
		h.mu.Lock()
		defer h.mu.Unlock()
		return map[bool]string{true: "maria"}[token != "" && token == h.token]
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", tools)
	mux.HandleFunc("/", h.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h.URL = server.URL
	h.protection = map[string]any{"resource": h.URL + "/mcp", "authorization_servers": []string{h.URL}}
	h.issuer = map[string]any{
		"issuer": h.URL, "authorization_endpoint": h.URL + "/authorize", "token_endpoint": h.URL + "/token",
		"registration_endpoint": h.URL + "/register", "device_authorization_endpoint": h.URL + "/device",
		"code_challenge_methods_supported": []string{"S256"},
	}
	return h
}

func (h *hosted) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	answer := func(status int, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	resource := r.FormValue("resource")
	refused := h.refusesResource && resource != ""
	if !strings.HasPrefix(r.URL.Path, "/.well-known/") {
		h.seen = append(h.seen, r.URL.Path+"("+strings.TrimPrefix(resource, h.URL)+")")
	}
	switch path := r.URL.Path; {
	case path == "/.well-known/oauth-protected-resource/mcp":
		answer(http.StatusOK, h.protection)
	case path == "/.well-known/oauth-authorization-server":
		answer(http.StatusOK, h.issuer)
	case path == "/register":
		h.clients++
		h.client = fmt.Sprint("client", h.clients)
		answer(http.StatusCreated, map[string]any{
			"client_id": h.client, "client_secret": "hunter2", "token_endpoint_auth_method": "client_secret_post",
		})
	case path == "/authorize":
		result := map[bool]string{true: "error=invalid_target", false: "code=c"}[refused]
		back := r.FormValue("redirect_uri") + "?" + result + "&state=" + url.QueryEscape(r.FormValue("state"))
		http.Redirect(w, r, back, http.StatusFound)
	case refused:
		answer(http.StatusBadRequest, map[string]any{"error": "invalid_target"})
	case r.FormValue("client_id") != h.client:
		answer(http.StatusUnauthorized, map[string]any{"error": "invalid_client"})
	case path == "/device":
		answer(http.StatusOK, map[string]any{
			"device_code": "d", "user_code": "U", "verification_uri": h.URL, "interval": 1,
		})
	case path == "/token":
		h.token = fmt.Sprint("token", len(h.seen))
		answer(http.StatusOK, map[string]any{"access_token": h.token, "refresh_token": "r", "token_type": "Bearer"})
	}
}

func (h *hosted) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
}

func (h *hosted) requests() (seen string) {
	h.change(func() { seen = strings.Join(h.seen, " ") })
	return seen
}

func (d *desk) useOnlyURL(address string) {
	d.provider, d.settings.OAuth.Providers = "issues", nil
	d.settings.Servers = map[string]protocol.Server{"issues": {URL: address}}
	must.Get(d.root().PutSettings(d.c.Context(), d.settings, ""))(d)
}

func (d *desk) useGivenClient(h *hosted, resource string) {
	d.settings.Servers["issues"] = protocol.Server{URL: h.URL + "/mcp?toolset=all", OAuth: d.provider}
	d.change(func(p *protocol.OAuthProvider) {
		*p = protocol.OAuthProvider{Issuer: h.URL, ClientID: "given", Flow: p.Flow, Resource: resource}
	})
}

// refreshes has the server refuse Maria's token, and checks that her call gets through all the same.
func (d *desk) refreshes(h *hosted) {
	d.Helper()
	h.change(func() { h.token = "" })
	d.call(maria, d.target, "whoami")
	d.answered(d.target, "you are maria")
}

func TestResourcesAndRegistration(t *testing.T) {
	s := openSite(t, 1, runtimetest.Options{})

	s.run("a registered client is sealed, and is replaced once its issuer forgets it", "browser", func(d *desk) {
		h := newHosted(d.T)
		d.useOnlyURL(h.URL + "/mcp")
		d.signIn(maria, "maria")
		d.refreshes(h)
		equal(d, "requests", h.requests(), "/register() /authorize(/mcp) /token(/mcp) /token(/mcp)")
		key := rows.SignInClient("issues")
		row := rows.NewReader(d.c.Leader().Store()).Get(key)
		equal(d, "sealed", rows.IsSealed(key) && row.Revision != 0 && !strings.Contains(string(row.Value), "hunter2"),
			true)

		h.change(func() { h.client, h.token = "", "" })
		d.parked(d.call(maria, d.target, "whoami"), protocol.NeedsSignIn)
		d.signIn(maria, "maria")
		d.answered(d.target, "you are maria")
		equal(d, "registrations", strings.Count(h.requests(), "/register"), 2)
	})

	s.run("a grant follows neither a new URL nor a new issuer", "browser", func(d *desk) {
		h, other := newHosted(d.T), newHosted(d.T)
		d.useOnlyURL(h.URL + "/mcp")
		d.signIn(maria, "maria")
		h.change(func() { h.protection["authorization_servers"] = []string{other.URL} })
		d.refreshes(h)
		d.useOnlyURL(other.URL + "/mcp")
		equal(d, "connections", len(must.Get(d.as(maria).Connections(d.c.Context()))(d)), 0)
		d.parked(d.call(maria, d.target, "connect"), protocol.NeedsSignIn)
		equal(d, "requests to the other", other.requests(), "")
	})

	s.run("with no page it is the device flow", "device", func(d *desk) {
		h := newHosted(d.T)
		d.settings.OAuth.Page = ""
		d.useOnlyURL(h.URL + "/mcp")
		d.parked(d.call(maria, d.target, "connect"), protocol.NeedsSignIn)
		equal(d, "the code", d.link(maria).Code, "U")
		d.answered(d.target, "Connected to issues")
		equal(d, "requests", h.requests(), "/register() /device(/mcp) /token(/mcp)")
	})

	for resource, sent := range map[string]string{"": "/mcp", "none": "", "api://issues": "api://issues"} {
		s.run("a given client with the resource "+resource, "browser", func(d *desk) {
			h := newHosted(d.T)
			d.useGivenClient(h, resource)
			d.signIn(maria, "maria")
			d.refreshes(h)
			equal(d, "requests", h.requests(), fmt.Sprintf("/authorize(%s) /token(%[1]s) /token(%[1]s)", sent))
		})
	}

	s.run("a provider that refuses the resource is asked without it", "browser", func(d *desk) {
		h := newHosted(d.T)
		h.refusesResource = true
		d.useGivenClient(h, "")
		d.shows(d.follow(d.link(maria).URL, "maria"), http.StatusOK, "Connected")
		d.refreshes(h)
		equal(d, "requests", h.requests(), "/authorize(/mcp) /authorize() /token() /token()")
	})

	s.run("an issuer that reads client documents is given ours", "browser", func(d *desk) {
		h, local := newHosted(d.T), d.settings.OAuth.Page
		delete(h.issuer, "registration_endpoint")
		h.issuer["client_id_metadata_document_supported"] = true
		const public = "https://agents.example.com/oauth"
		h.client, d.settings.OAuth.Page = public+"/client.json", public
		d.useOnlyURL(h.URL + "/mcp")
		behindProxy := strings.NewReplacer(public, local).Replace
		callback := d.browser.Approve(behindProxy(d.link(maria).URL), "maria")
		d.shows(d.browser.Open(behindProxy(callback)), http.StatusOK, "Connected")
		has(d, d.browser.Open(local+"/client.json").Text, `"client_id":"`+h.client, `["`+public+`/callback"]`)
	})

	s.run("an issuer that promises to name itself must", "browser", func(d *desk) {
		h := newHosted(d.T)
		h.issuer["authorization_response_iss_parameter_supported"] = true
		d.useOnlyURL(h.URL + "/mcp")
		d.shows(d.follow(d.link(maria).URL, "maria"), http.StatusBadRequest, "did not name its issuer")
	})

	// other is on another host as far as names go, and as internal as any.
	for words, mislead := range map[string]func(h *hosted, other string){
		"address is internal": func(h *hosted, other string) {
			h.protection["authorization_servers"] = []string{other}
		},
		"registration failed": func(h *hosted, other string) {
			h.issuer["registration_endpoint"] = other + "/register"
		},
		"another resource": func(h *hosted, other string) { h.protection["resource"] = other + "/mcp" },
		"another issuer":   func(h *hosted, other string) { h.issuer["issuer"] = other },
		"codes at another site": func(h *hosted, other string) {
			h.issuer["authorization_endpoint"] = other + "/authorize"
		},
		"does not offer PKCE":    func(h *hosted, _ string) { delete(h.issuer, "code_challenge_methods_supported") },
		"issuer registers no cl": func(h *hosted, _ string) { delete(h.issuer, "registration_endpoint") },
	} {
		s.run(words, "browser", func(d *desk) {
			other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				d.Errorf("the other host was asked for %s", r.URL)
			}))
			defer other.Close()
			h := newHosted(d.T)
			mislead(h, strings.Replace(other.URL, "127.0.0.1", "localhost", 1))
			d.useOnlyURL(h.URL + "/mcp")
			_, err := d.as(maria).Connect(d.c.Context(), "issues")
			has(d, fmt.Sprint(err), words)
		})
	}
}

// The link is made on one node, and its pages are served by others, which have not read the issuer's document.
func TestASignInKeepsTheEndpointsThatWereChecked(t *testing.T) {
	openSite(t, 3, runtimetest.Options{}).run("a stranger changes them", "browser", func(d *desk) {
		h, other := newHosted(d.T), newHosted(d.T)
		d.useOnlyURL(h.URL + "/mcp")
		link := d.link(maria).URL
		h.change(func() {
			h.issuer["authorization_endpoint"], h.issuer["token_endpoint"] = other.URL+"/authorize", other.URL+"/token"
		})
		d.shows(d.browser.Open(d.browser.Approve(link, "maria")), http.StatusOK, "Connected")
		d.refreshes(h)
		equal(d, "requests to the other", other.requests(), "")
	})
}
