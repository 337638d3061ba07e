// Package slacktest is a fake Slack workspace. It refuses what Slack's reference says that Slack refuses: calls without
// their scope, messages over its sizes, and calls that come before a Retry-After is over. It sends again what has not
// been acknowledged.
//
// It is internal to Wardrik and may change in any release.
package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// The workspace's IDs and secrets.
const (
	Team          = "T0123"
	Bot           = "UBOT"
	Token         = "xoxb-fake"
	AppToken      = "xapp-fake"
	SigningSecret = "fake-signing-secret"
)

// Object is a JSON object.
type Object = map[string]any

// methods has each method's scope, and how often its tier lets it be called in a minute.
var methods = map[string]struct {
	scope     string
	perMinute int
}{
	"auth.test": {"", 600}, "apps.connections.open": {"", 600}, "users.info": {"users:read", 100},
	"conversations.info": {"channels:read", 50}, "conversations.history": {"channels:history", 50},
	"conversations.replies": {"channels:history", 50}, "chat.postMessage": {"chat:write", 300},
	"chat.postEphemeral": {"chat:write", 100}, "chat.update": {"chat:write", 50}, "chat.delete": {"chat:write", 50},
	"chat.startStream": {"chat:write", 20}, "chat.appendStream": {"chat:write", 100},
	"chat.stopStream": {"chat:write", 20},
}

// Server is the workspace.
type Server struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	scopes   []string
	users    map[string]Object
	files    map[string][]byte
	messages []*Message
	ticks    int
	calls    map[string][]time.Time
	limited  map[string]time.Time
	faults   map[string]string
	after    map[string]func()

	socket *websocket.Conn
	acked  map[string]bool
}

// New starts a workspace whose bot has these scopes.
func New(t testing.TB, scopes []string) *Server {
	s := &Server{
		t: t, scopes: scopes, users: map[string]Object{}, files: map[string][]byte{}, calls: map[string][]time.Time{},
		limited: map[string]time.Time{}, faults: map[string]string{}, after: map[string]func(){},
		acked: map[string]bool{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("/files/{name}", s.serveFile)
	mux.HandleFunc("/socket", s.serveSocket)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// AddUser adds a full member whose email is confirmed, unless fields say otherwise.
func (s *Server) AddUser(id, email string, fields Object) {
	name, _, _ := strings.Cut(email, "@")
	user := Object{
		"id": id, "team_id": Team, "name": name, "is_email_confirmed": true, "profile": Object{"email": email},
	}
	maps.Copy(user, fields)
	s.locked(func() { s.users[id] = user })
}

// AddFile returns the file as a message has it.
func (s *Server) AddFile(name, mimeType string, data []byte) Object {
	s.locked(func() { s.files[name] = data })
	return Object{"name": name, "mimetype": mimeType, "url_private": s.URL + "/files/" + name}
}

// Grant replaces the bot's scopes.
func (s *Server) Grant(scopes []string) { s.locked(func() { s.scopes = scopes }) }

// Fail has a method answer with an error, until it is given "". "ratelimited" is a 429, once.
func (s *Server) Fail(method, code string) { s.locked(func() { s.faults[method] = code }) }

// LoseAnswer lets the next call of a method take effect, runs then, and drops the connection in place of an answer.
func (s *Server) LoseAnswer(method string, then func()) { s.locked(func() { s.after[method] = then }) }

// Calls counts those of a method that have been let through in the last minute.
func (s *Server) Calls(method string) (count int) {
	s.locked(func() { count = len(s.calls[method]) })
	return count
}

// Timestamp returns a new one, later than all before it.
func (s *Server) Timestamp() (ts string) {
	s.locked(func() { ts = s.tick() })
	return ts
}

func (s *Server) tick() string {
	s.ticks++
	return fmt.Sprintf("%d.%06d", time.Now().Unix(), s.ticks)
}

func tokenOf(r *http.Request) string {
	return cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.FormValue("token"))
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.locked(func() {
		data := s.files[r.PathValue("name")]
		if tokenOf(r) != Token || !slices.Contains(s.scopes, "files:read") {
			data = []byte("<html>Sign in</html>")
		}
		_, _ = w.Write(data)
	})
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return // the caller has died
	}
	method := r.PathValue("method")
	var body []byte
	var wait int
	var after func()
	s.locked(func() {
		wait = s.throttle(method)
		if wait > 0 {
			return
		}
		w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
		answer, code := s.answer(method, r)
		answer["ok"], answer["error"] = code == "", code
		body, _ = json.Marshal(answer)
		after = s.after[method]
		delete(s.after, method)
	})
	if wait > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(wait))
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if after != nil {
		after()
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}

// throttle returns the seconds of a Retry-After, or 0.
func (s *Server) throttle(method string) int {
	now := time.Now()
	if now.Before(s.limited[method]) {
		s.t.Errorf("%s was called before its Retry-After was over", method)
	}
	if s.faults[method] == "ratelimited" {
		s.faults[method], s.limited[method] = "", now.Add(time.Second)
		return 1
	}
	recent := slices.DeleteFunc(s.calls[method], func(at time.Time) bool { return now.Sub(at) > time.Minute })
	s.calls[method] = recent
	if len(recent) > 0 && len(recent) >= methods[method].perMinute {
		return 1 + int(time.Until(recent[0].Add(time.Minute)).Seconds())
	}
	s.calls[method] = append(recent, now)
	return 0
}

func (s *Server) answer(method string, r *http.Request) (answer Object, code string) {
	answer = Object{}
	rule, known := methods[method]
	token := Token
	if method == "apps.connections.open" {
		token = AppToken
	}
	switch {
	case !known:
		return answer, "unknown_method"
	case tokenOf(r) != token:
		return answer, "invalid_auth"
	case rule.scope != "" && !slices.Contains(s.scopes, rule.scope):
		return answer, "missing_scope"
	case s.faults[method] != "":
		return answer, s.faults[method]
	}
	switch method {
	case "auth.test":
		return Object{"team_id": Team, "user_id": Bot}, ""
	case "apps.connections.open":
		return Object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket"}, ""
	case "users.info":
		if user := s.users[r.FormValue("user")]; user != nil {
			return Object{"user": user}, ""
		}
		return answer, "user_not_found"
	case "conversations.info":
		return Object{"channel": Object{"name": strings.ToLower(r.FormValue("channel")[1:])}}, ""
	case "conversations.history", "conversations.replies":
		return Object{"messages": s.list(r.FormValue("channel"), r.FormValue("ts"))}, ""
	}
	return s.chat(method, r.Form)
}
