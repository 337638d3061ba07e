// Package modeltest is a fake model provider on loopback. It speaks Anthropic
// Messages, OpenAI's Chat Completions and Responses, and Gemini's API, and fails
// the test on a request that the real ones would reject as invalid.
//
//	gate := modeltest.NewGate()
//	fake := modeltest.New(t, modeltest.Script(
//		modeltest.Reply{Status: 529},
//		modeltest.Reply{Text: "one two", Hold: gate},
//	))
//	cmd.Env = append(cmd.Env, fake.Env()...)
//
// It is internal to Wardrik and may change in any release.
package modeltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

// DefaultKey is the key that Env and Endpoint give out, unless WithKey sets another.
const DefaultKey = "sk-Zq7Xv2Jw9Kp4Ym6R"

const (
	bytesPerToken = 4
	awaitLimit    = time.Minute
)

// Server is a running fake provider. It stops when its test ends.
type Server struct {
	t        testing.TB
	respond  Responder
	url      string
	key      string
	window   int
	dialects []Dialect

	mu         sync.Mutex
	requests   []Request
	complaints []string
	arrived    chan struct{}     // closed and replaced at each request
	seals      map[string]string // by call ID, the opaque data that must come back with it
}

// Option configures a Server.
type Option func(*Server)

// WithKey answers 401 to any other key, and quotes it as real providers do.
// Without it any key passes, or none. A 401 does not fail the test.
func WithKey(key string) Option { return func(s *Server) { s.key = key } }

// WithWindow refuses a prompt of more tokens, at four bytes each, in the
// provider's own words. That does not fail the test.
func WithWindow(tokens int) Option { return func(s *Server) { s.window = tokens } }

// format is one API's side of the conversation.
type format interface {
	// parse reads req.Body and req.Header into req, and checks what is particular
	// to the format. It returns, by call ID, the opaque data that came with each call.
	parse(req *Request) (seals map[string]string, err error)
	// events renders a reply as the frames up to its first word, and the rest.
	events(req Request, reply Reply) (head, tail []string)
	// seal is the opaque data that events sends with a call.
	seal(reply Reply, callID string) string
	errorBody(status int, message string) string
	errorEvent(message string) string
	overflow(tokens, window int) string
}

// New starts a server that answers with respond.
func New(t testing.TB, respond Responder, options ...Option) *Server {
	s := &Server{t: t, respond: respond, arrived: make(chan struct{}), seals: map[string]string{}}
	for _, option := range options {
		option(s)
	}
	running, stop := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.Config.BaseContext = func(net.Listener) context.Context { return running }
	server.Start()
	s.url = server.URL
	t.Cleanup(func() {
		stop()
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// BaseURL is where a client of api finds the server.
func (s *Server) BaseURL(api API) string {
	if api == OpenAI || api == Responses {
		return s.url + "/v1"
	}
	return s.url
}

// Endpoint is the server in the place of api's maker.
func (s *Server) Endpoint(api API) model.Endpoint {
	return model.Endpoint{
		Name: string(api), BaseURL: s.BaseURL(api),
		Key: cmp.Or(s.key, DefaultKey), KeyName: api.variable("API_KEY"),
	}
}

func (a API) variable(suffix string) string {
	maker, _, _ := strings.Cut(string(a), "-")
	return strings.ToUpper(maker) + "_" + suffix
}

// Env is the variables, as NAME=value, that send every maker's calls here.
func (s *Server) Env() []string {
	var env []string
	for _, api := range []API{Anthropic, OpenAI, Gemini} {
		endpoint := s.Endpoint(api)
		env = append(env, endpoint.KeyName+"="+endpoint.Key, api.variable("BASE_URL=")+endpoint.BaseURL)
	}
	return env
}

// Requests is every request so far, refused ones too, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await returns the nth request, counting from 1, once it has arrived.
func (s *Server) Await(n int) Request {
	s.t.Helper()
	limit := time.After(awaitLimit)
	for {
		s.mu.Lock()
		requests, arrived := s.requests, s.arrived
		s.mu.Unlock()
		if len(requests) >= n {
			return requests[n-1]
		}
		select {
		case <-arrived:
		case <-limit:
			s.t.Fatalf("modeltest: waited for request %d, and saw %d", n, len(requests))
		}
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client died, as tests arrange
	}
	req := Request{Header: r.Header, Body: body}
	f := route(r, &req)
	if f == nil {
		s.t.Errorf("modeltest: no route for %s %s", r.Method, r.URL.Path)
		http.NotFound(w, r)
		return
	}
	seals, err := f.parse(&req)
	if err == nil {
		err = errors.Join(checkConversation(req), s.checkSeals(seals))
	}
	complaint := s.complain(req)
	number := s.record(req)

	reply := Reply{Status: http.StatusBadRequest}
	switch tokens := req.tokens(); {
	case err != nil:
		s.t.Errorf("modeltest: rejected %s request %d: %v\n%.4000s", req.API, number, err, body)
		reply.Error = err.Error()
	case s.key != "" && req.Key != s.key:
		reply = Reply{Status: http.StatusUnauthorized, Error: "Incorrect API key provided: " + req.Key}
	case complaint != "":
		reply.Error = complaint
	case s.window > 0 && tokens > s.window:
		reply.Error = f.overflow(tokens, s.window)
	default:
		reply = s.complete(f, s.respond(req), number, tokens)
	}
	if reply.Status != 0 {
		refuse(w, f, reply)
		return
	}
	stream(r.Context(), w, f, req, reply)
}

// route is the format that r's address names, if any, and notes in req what the address says.
func route(r *http.Request, req *Request) format {
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/messages":
		req.API = Anthropic
		return messagesAPI{}
	case "POST /v1/chat/completions":
		req.API = OpenAI
		return chatAPI{}
	case "POST /v1/responses":
		req.API = Responses
		return responsesAPI{}
	}
	if match := geminiRoute.FindStringSubmatch(r.Method + " " + r.URL.RequestURI()); match != nil {
		req.API, req.Model = Gemini, match[1]
		return geminiAPI{}
	}
	return nil
}

func (s *Server) record(req Request) (number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	close(s.arrived)
	s.arrived = make(chan struct{})
	return len(s.requests)
}

func (s *Server) checkSeals(returned map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, got := range returned {
		if want, ours := s.seals[id]; ours && got != want {
			return fmt.Errorf("call %s came back with the opaque data %q, not %q", id, got, want)
		}
	}
	return nil
}

// complete fills in what a reply left to the server.
func (s *Server) complete(f format, reply Reply, number, inputTokens int) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := len(reply.Reasoning) + len(reply.Text)
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		call.Arguments = cmp.Or(call.Arguments, "{}")
		if call.ID == "" {
			call.ID = fmt.Sprintf("fake_%d_%d", number, i)
			s.seals[call.ID] = f.seal(reply, call.ID)
		}
		size += len(call.Name) + len(call.Arguments)
	}
	reply.Usage = cmp.Or(reply.Usage, model.Usage{Input: int64(inputTokens), Output: int64(size/bytesPerToken + 1)})
	return reply
}

func refuse(w http.ResponseWriter, f format, reply Reply) {
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(reply.RetryAfter.Seconds()))))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, f.errorBody(reply.Status, cmp.Or(reply.Error, http.StatusText(reply.Status), "Overloaded")))
}

func stream(ctx context.Context, w http.ResponseWriter, f format, req Request, reply Reply) {
	if reply.Fault == Silence {
		<-ctx.Done()
		return
	}
	if reply.JSON != "" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply.JSON)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	// A client that has left is no error here.
	send := func(frames ...string) {
		for _, frame := range frames {
			_, _ = io.WriteString(w, frame)
		}
		_ = http.NewResponseController(w).Flush()
	}
	if reply.Raw != "" {
		send(reply.Raw)
		return
	}
	head, tail := f.events(req, reply)
	send(head...)
	if gate := reply.Hold; gate != nil {
		gate.reach()
		select {
		case <-gate.released:
		case <-ctx.Done():
			return
		}
	}
	switch reply.Fault {
	case ErrorInStream:
		send(f.errorEvent(cmp.Or(reply.Error, "Overloaded")))
	case EndEarly:
	case HangUp:
		panic(http.ErrAbortHandler)
	case Stall:
		<-ctx.Done()
	default:
		send(tail...)
	}
}
