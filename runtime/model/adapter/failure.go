package adapter

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
	rateLimited    = "rate_limited"
	refused        = "refused"
	quotaExhausted = model.QuotaExhausted
	tooLarge       = "response_too_large"

	statusNoCapacity = 498 // Groq's, for its flex tier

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
	inStream   bool // the provider sent it after a 200
	badRequest bool // and it reads like a 400
}

func (f *failure) Error() string { return f.what }

var (
	// ErrEndedEarly is a stream that stopped before its last event.
	ErrEndedEarly error = transient("stream_ended", "ended its stream before the answer was complete")
	// ErrRefused is an answer that the provider's filter withheld whole.
	ErrRefused error = &failure{kind: refused, what: whatRefused}

	errTooLarge error = &failure{kind: tooLarge, what: fmt.Sprintf(
		"sent an answer of over %d MiB (%d with calls) or %d parts, too large to store; lower model_options.max_tokens",
		maxAnswerBytes>>20, maxCallingBytes>>20, maxBlocks)}
	errEventTooLarge error = &failure{kind: tooLarge, what: fmt.Sprintf(
		"sent an event of over %d MiB", maxEventBytes>>20)}
)

func transient(kind, what string) *failure { return &failure{kind: kind, what: what, retryable: true} }

// Invalid is a request that cannot be sent. what follows the endpoint's name.
func Invalid(what string) error { return &failure{kind: invalidRequest, what: what} }

// Blocked is a prompt that the provider's filter stopped inside a stream, for the reason that it gave.
func Blocked(reason string) error {
	return &failure{kind: refused, what: whatRefused, quote: reason, inStream: true}
}

// Garbled is a stream that does not keep to its format.
func Garbled(cause error) error {
	return &failure{kind: providerError, what: "sent a stream that cannot be read", quote: cause.Error(), retryable: true}
}

// StreamError is an error that the provider sent inside its stream.
func StreamError(event []byte) error {
	c := readComplaint(event)
	f := &failure{kind: providerError, what: "failed while answering", quote: c.quote, inStream: true}
	switch {
	case c.says(outOfCredit) || c.says(noQuota) && c.retryDelay == 0:
		f.kind, f.what = quotaExhausted, whatQuota
	case c.says(throttled):
		f.kind, f.retryable, f.retryAfter = rateLimited, true, c.retryDelay
	case c.says(tooLong):
		f.kind, f.what = model.ContextOverflow, whatOverflow
	case c.says(filtered):
		f.kind, f.what = refused, whatRefused
	default:
		f.retryable, f.retryAfter = true, c.retryDelay
		f.badRequest = (c.says(badRequest) || fromTemplate.MatchString(c.quote)) && !c.says(badGeneration)
	}
	return f
}

const (
	whatOverflow = "found the conversation too long for the model"
	whatRefused  = "refused to answer"
	whatQuota    = "has no credit or quota left for this key"
)

// responseFailure goes by the body before the status, which providers choose differently for one cause.
func responseFailure(resp *http.Response, body []byte) error {
	status, c := resp.StatusCode, readComplaint(body)
	wait := cmp.Or(retryAfter(resp.Header), c.retryDelay)
	f := &failure{kind: invalidRequest, what: fmt.Sprintf("answered %d", status), quote: c.quote}
	switch {
	case status == http.StatusOK && holdsError(body):
		return StreamError(body)
	case status < http.StatusBadRequest:
		f.what, f.quote = f.what+" with no event stream; check its base URL", ""
	case status == http.StatusPaymentRequired || c.says(outOfCredit) || c.says(noQuota) && wait == 0:
		f.kind, f.what = quotaExhausted, whatQuota
	case status == http.StatusUnauthorized || c.says(badKey):
		f.kind, f.quote = unauthorized, "" // it says nothing more, and often shows the key
	case status == http.StatusForbidden && !c.says(tooLong):
		f.kind = unauthorized
	case status == http.StatusTooManyRequests:
		f.kind, f.retryable = rateLimited, true
	case status == http.StatusRequestEntityTooLarge || c.says(tooLong):
		if c.says(throttled) { // such as Groq's 413, which is about tokens a minute
			f.kind, f.retryable = rateLimited, true
		} else {
			f.kind, f.what = model.ContextOverflow, whatOverflow
		}
	case c.says(filtered):
		f.kind, f.what = refused, whatRefused
	case status == http.StatusNotFound:
		f.what += "; check the model's name and the base URL"
	case status == http.StatusRequestTimeout:
		f.kind, f.retryable = "timeout", true
	case status == http.StatusTooEarly || status == statusNoCapacity || status >= http.StatusInternalServerError:
		f.kind, f.retryable = providerError, true
	}
	if f.retryable {
		f.retryAfter = wait
	}
	return f
}

func holdsError(body []byte) bool {
	var shape struct{ Error any }
	return json.Unmarshal(body, &shape) == nil && shape.Error != nil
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

// explain is the one way out for errors, so that none can carry a key or a header's value.
func explain(err error, endpoint model.Endpoint) *model.Error {
	f := asFailure(err)
	message := fmt.Sprintf("endpoint %q %s", endpoint.Name, f.what)
	secrets := slices.AppendSeq([]string{endpoint.Key}, maps.Values(endpoint.Headers))
	if quote := scrub(f.quote, strings.Fields(strings.Join(secrets, " "))); quote != "" {
		message += " (" + quote + ")"
	}
	if f.kind == unauthorized {
		message += ": set " + cmp.Or(endpoint.KeyName, "its key in Settings") + " to a valid key"
		if len(endpoint.Headers) > 0 {
			message += ", or correct its headers"
		}
	}
	return &model.Error{Type: f.kind, Message: message, Retryable: f.retryable, RetryAfter: f.retryAfter}
}

func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL may hold a secret
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &failure{kind: "connection_failed", what: "could not be reached or hung up", quote: err.Error(), retryable: !untrusted}
}

// scrub makes others' text one short line, without any word that shows part of a secret.
func scrub(text string, secrets []string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxErrorBody)], "")
	var line []string
	size := 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return reveals(word, secret) }) {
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

func reveals(word, secret string) bool {
	if len(secret) < keyFragment {
		// A header's value of 1 must not hide every number.
		return strings.TrimFunc(word, unicode.IsPunct) == secret
	}
	for i := 0; i+keyFragment <= len(secret); i++ {
		if strings.Contains(word, secret[i:i+keyFragment]) {
			return true
		}
	}
	return strings.Contains(word, "***")
}
