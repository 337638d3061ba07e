package adapter

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	unauthorized   = "unauthorized"
	invalidRequest = "invalid_request"
	providerError  = "provider_error"

	maxQuoteBytes = 500
	maxRetryAfter = 24 * time.Hour
	// keyFragment is the shortest run of a key that is kept out of errors.
	// Providers that mask a key tend to show its last four characters.
	keyFragment = 4
)

// failure is a model.Error whose quoted words have yet to be made safe.
type failure struct {
	kind       string
	what       string // our own words, which follow the endpoint's name
	quote      string // anyone else's
	retryable  bool
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.what }

var (
	// ErrEndedEarly is a stream that stopped before its last event.
	ErrEndedEarly error = transient("stream_ended", "ended its stream before the answer was complete")
	// ErrRefused is an answer that the provider's filter withheld whole.
	ErrRefused error = &failure{kind: "refused", what: "refused to answer"}

	errTooLarge error = &failure{kind: "response_too_large", what: "sent an answer too large to store; lower model_options.max_tokens"}
)

func transient(kind, what string) *failure { return &failure{kind: kind, what: what, retryable: true} }

// Invalid is a request that cannot be sent. what follows the endpoint's name.
func Invalid(what string) error { return &failure{kind: invalidRequest, what: what} }

// Garbled is a stream that does not keep to its format.
func Garbled(cause error) error {
	return &failure{kind: providerError, what: "sent a stream that cannot be read", quote: cause.Error(), retryable: true}
}

// StreamError is an error that the provider sent inside its stream.
func StreamError(event []byte) error {
	if overflows(event) {
		return overflow(event)
	}
	return &failure{kind: providerError, what: "failed while answering", quote: providerMessage(event), retryable: true}
}

func overflow(body []byte) error {
	return &failure{kind: model.ContextOverflow, what: "found the conversation too long for the model", quote: providerMessage(body)}
}

func responseFailure(resp *http.Response, body []byte) error {
	status := resp.StatusCode
	f := &failure{kind: invalidRequest, what: fmt.Sprintf("answered %d", status), quote: providerMessage(body)}
	switch {
	case status == http.StatusUnauthorized:
		f.kind, f.quote = unauthorized, "" // it says nothing more, and often shows the key
	case status == http.StatusForbidden:
		f.kind = unauthorized
	case status == http.StatusTooManyRequests:
		f.kind, f.retryable = "rate_limited", true
	case status == http.StatusOK && holdsError(body):
		return StreamError(body)
	case status < http.StatusBadRequest:
		f.what, f.quote = f.what+" with no event stream; check its base URL", ""
	case status == http.StatusRequestEntityTooLarge || overflows(body):
		return overflow(body)
	case status == http.StatusRequestTimeout:
		f.kind, f.retryable = "timeout", true
	case status == http.StatusTooEarly || status >= http.StatusInternalServerError:
		f.kind, f.retryable = providerError, true
	}
	if f.retryable {
		f.retryAfter = retryAfter(resp.Header)
	}
	return f
}

// overflows knows the servers' ways of saying that a prompt is too long. Few
// have a code for it.
func overflows(body []byte) bool {
	text := strings.ToLower(string(body))
	return slices.ContainsFunc([]string{
		"context_length_exceeded", "exceed_context_size", "prompt is too long", "input is too long",
		"maximum context length", "maximum prompt length", "exceed context limit", "exceeds the context window",
		"exceeds the available context size", "exceeds the maximum number of tokens", "reduce the length of the messages",
	}, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func holdsError(body []byte) bool {
	var shape struct{ Error any }
	return json.Unmarshal(body, &shape) == nil && shape.Error != nil
}

// providerMessage is the sentence in an error's body, or else the whole body.
func providerMessage(body []byte) string {
	var shape struct {
		Error   json.RawMessage
		Message string
	}
	var text string
	switch {
	case json.Unmarshal(body, &text) == nil:
		return text
	case json.Unmarshal(body, &shape) != nil:
		return string(body)
	case shape.Error != nil:
		var inner struct{ Message string }
		if json.Unmarshal(shape.Error, &inner) == nil && inner.Message != "" {
			return inner.Message
		}
		return cmp.Or(shape.Message, string(shape.Error))
	}
	return cmp.Or(shape.Message, string(body))
}

func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// explain is the one way out for errors, so that none can carry a key.
func explain(err error, endpoint model.Endpoint) *model.Error {
	f := asFailure(err)
	message := fmt.Sprintf("endpoint %q %s", endpoint.Name, f.what)
	if quote := scrub(f.quote, strings.TrimSpace(endpoint.Key)); quote != "" {
		message += " (" + quote + ")"
	}
	if f.kind == unauthorized {
		message += ": set " + cmp.Or(endpoint.KeyName, "its key in Settings") + " to a valid key"
	}
	return &model.Error{Type: f.kind, Message: message, Retryable: f.retryable, RetryAfter: f.retryAfter}
}

func asFailure(err error) *failure {
	if errors.Is(err, bufio.ErrTooLong) {
		err = errTooLarge
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL may hold a secret
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &failure{kind: "connection_failed", what: "could not be reached or hung up", quote: err.Error(), retryable: !untrusted}
}

// scrub makes others' text one short line, without any word that shows part of key.
func scrub(text, key string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxErrorBody)], "")
	var line []string
	size := 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if reveals(word, key) {
			word = "[redacted]"
		}
		if size+len(word) > maxQuoteBytes {
			line = append(line, strings.ToValidUTF8(word[:max(maxQuoteBytes-size, 0)], "")+"…")
			break
		}
		line, size = append(line, word), size+len(word)+1
	}
	return strings.Join(line, " ")
}

func reveals(word, key string) bool {
	if key == "" {
		return false
	}
	n := min(keyFragment, len(key))
	for i := 0; i+n <= len(key); i++ {
		if strings.Contains(word, key[i:i+n]) {
			return true
		}
	}
	return strings.Contains(word, "***")
}
