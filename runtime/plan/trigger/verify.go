package trigger

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	verifyShared   = "shared"
	verifyStandard = "standard"

	// tolerance is how far a signed timestamp may be from now, either way, in seconds.
	tolerance = 300
)

var (
	errSignature = errors.New("the signature is missing or does not match")
	errTimestamp = errors.New("the timestamp is missing, or more than 300 s from now")
)

// scheme is one sender's way to prove a request, and to say what it holds.
type scheme struct {
	verify func(r Request, secret string, now time.Time) error
	read   func(r Request) event
}

var schemes = map[string]scheme{
	verifyShared:   {verifyToken, readShared},
	verifyStandard: {verifyStandardWebhook, readStandard},
	"github":       {verifyGitHub, readGitHub},
	"stripe":       {verifyStripe, readStripe},
	"slack":        {verifySlack, readSlack},
}

// CheckSecret says why no delivery could pass with a secret's value, without showing it.
func CheckSecret(w protocol.Webhook, secret string) error {
	if secret == "" {
		return errors.New("the secret is empty")
	}
	if w.Verify == verifyStandard {
		if _, err := standardwebhooks.NewWebhook(secret); err != nil {
			return errors.New("a Standard Webhooks secret is whsec_ and then base64")
		}
	}
	return nil
}

func verifyToken(r Request, secret string, _ time.Time) error {
	method, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	inHeader := strings.EqualFold(method, "Bearer") && same(strings.TrimSpace(bearer), secret)
	if inHeader || same(r.Query.Get("token"), secret) {
		return nil
	}
	return errors.New("the token is missing or does not match")
}

func verifyStandardWebhook(r Request, secret string, now time.Time) error {
	if w, err := standardwebhooks.NewWebhook(secret); err != nil || w.VerifyIgnoringTimestamp(r.Body, r.Header) != nil {
		return errSignature
	}
	return fresh(r.Header.Get(standardwebhooks.HeaderWebhookTimestamp), now)
}

func verifyGitHub(r Request, secret string, _ time.Time) error {
	return anySame("sha256="+sign(secret, "", r.Body), r.Header.Get("X-Hub-Signature-256"))
}

// verifyStripe takes any of several signatures, which Stripe sends while a secret is being rolled.
func verifyStripe(r Request, secret string, now time.Time) error {
	items := strings.Split(r.Header.Get("Stripe-Signature"), ",")
	var timestamp string
	for _, item := range items {
		if t, ok := strings.CutPrefix(item, "t="); ok {
			timestamp = t
		}
	}
	return cmp.Or(anySame("v1="+sign(secret, timestamp+".", r.Body), items...), fresh(timestamp, now))
}

func verifySlack(r Request, secret string, now time.Time) error {
	timestamp := r.Header.Get("X-Slack-Request-Timestamp")
	want := "v0=" + sign(secret, "v0:"+timestamp+":", r.Body)
	return cmp.Or(anySame(want, r.Header.Get("X-Slack-Signature")), fresh(timestamp, now))
}

func sign(secret, prefix string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

func anySame(want string, offered ...string) error {
	if slices.ContainsFunc(offered, func(got string) bool { return same(got, want) }) {
		return nil
	}
	return errSignature
}

// same compares digests in constant time, so a wrong length fails no sooner than a wrong byte.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

func fresh(timestamp string, now time.Time) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || seconds < now.Unix()-tolerance || seconds > now.Unix()+tolerance {
		return errTimestamp
	}
	return nil
}
