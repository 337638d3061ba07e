package httpapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const (
	hookSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	hookRoute  = "POST /v1/hooks/acme/triage/"
)

// defineHooks gives triage a trigger named for each way to verify, and returns a caller with no token.
func (a *testAPI) defineHooks() caller {
	a.want(204, "PUT /v1/secrets/HOOK?owner=acme", `{"value": "`+hookSecret+`"}`)
	a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
	for _, verify := range []string{"shared", "standard", "github", "stripe", "slack"} {
		a.want(200, "PUT /v1/agents/acme/triage/triggers/"+verify,
			`{"prompt": "Triage it.", "webhook": {"secret": "${HOOK}", "verify": "`+verify+`"}}`)
	}
	sender := a.caller
	sender.token = ""
	return sender
}

// signedAs returns the headers with which a sender delivers a body at a time.
func signedAs(t testing.TB, verify, id, body string, at time.Time) []string {
	stamp := strconv.FormatInt(at.Unix(), 10)
	sum := func(prefix string) string {
		mac := hmac.New(sha256.New, []byte(hookSecret))
		mac.Write([]byte(prefix + body))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	return map[string][]string{
		"shared": {"Authorization: Bearer " + hookSecret, "Idempotency-Key: " + id},
		"github": {"X-Hub-Signature-256: sha256=" + sum(""), "X-GitHub-Delivery: " + id, "X-GitHub-Event: issues"},
		"stripe": {"Stripe-Signature: t=" + stamp + ",v1=" + sum(stamp+".")},
		"slack":  {"X-Slack-Request-Timestamp: " + stamp, "X-Slack-Signature: v0=" + sum("v0:"+stamp+":")},
		"standard": {"webhook-id: " + id, "webhook-timestamp: " + stamp,
			"webhook-signature: " +
				must.Get(must.Get(standardwebhooks.NewWebhook(hookSecret))(t).Sign(id, at, []byte(body)))(t)},
	}[verify]
}

func (a *testAPI) messagesOfTriage() int {
	return len(
		decoded[protocol.Events](
			a.want(200, "GET /v1/agents/acme/triage/events?types=wardrik.message.created", ""),
		).Events,
	)
}

func TestADeliveryToThreeNodesAtOnceAsksOnce(t *testing.T) {
	a := start(t, 3)
	sender := a.defineHooks()
	// The odd spacing would not survive being parsed and written again.
	const body = "{ \"id\":\"d1\",\r\n\t\"event_id\" : \"d1\" }\n"
	for i, verify := range []string{"shared", "standard", "github", "stripe", "slack"} {
		a.want(200, "POST /v1/agents/acme/triage/stop", "")
		var senders sync.WaitGroup
		for _, n := range a.nodes {
			at := sender
			at.url = n.URL
			senders.Go(func() {
				if got := at.want(
					202,
					hookRoute+verify,
					body,
					signedAs(t, verify, "d1", body, time.Now())...); got.text != "" {
					t.Errorf("%s: the 202 has the body %q", verify, got.text)
				}
			})
		}
		senders.Wait()
		if got := a.messagesOfTriage(); got != i+1 {
			t.Fatalf("after %s there are %d messages, want %d", verify, got, i+1)
		}
	}
}

func TestWebhooksOnOneNode(t *testing.T) {
	a := start(t, 1)
	sender, now := a.defineHooks(), time.Now()
	a.want(200, "PUT /v1/agents/acme/triage/triggers/clock", `{"prompt": "Hello.", "every": "1d"}`)
	store := a.cluster.Nodes[0].Store()
	written := store.Stats().LastWrite

	unknown := sender.want(404, "POST /v1/hooks/acme/nobody/shared?token="+hookSecret, "{}").text
	for _, got := range []response{
		sender.want(404, hookRoute+"nothing?token="+hookSecret, "{}"),
		sender.want(404, hookRoute+"clock?token="+hookSecret, "{}"),
		sender.want(404, "POST /v1/hooks/a*/%00/shared?token="+hookSecret, "{}"),
		sender.want(404, hookRoute+"shared?token=wrong", "{}"),
		a.want(404, hookRoute+"shared", "{}"), // an API token is not the trigger's secret
		sender.want(404, hookRoute+"github", "{ }", signedAs(t, "github", "d1", "{}", now)...),
		sender.want(404, hookRoute+"standard", "{}", signedAs(t, "standard", "d1", "{}", now.Add(-time.Hour))...),
		sender.want(404, hookRoute+"stripe", "{}", signedAs(t, "stripe", "", "{}", now.Add(-time.Hour))...),
		sender.want(404, hookRoute+"slack", "{}", signedAs(t, "slack", "", "{}", now.Add(time.Hour))...),
	} {
		if got.text != unknown {
			t.Errorf("%s tells more than %s", got.text, unknown)
		}
	}
	sender.want(413, hookRoute+"shared?token="+hookSecret, strings.Repeat("x", protocol.MaxBodyBytes+1))
	sender.want(202, hookRoute+"github", "{}",
		append(signedAs(t, "github", "d1", "{}", now), "X-GitHub-Event: ping")...)
	const challenge = `{"type": "url_verification", "challenge": "<b>c1"}`
	if got := sender.want(
		200,
		hookRoute+"slack",
		challenge,
		signedAs(t, "slack", "", challenge, now)...); got.text != "<b>c1" {
		t.Errorf("the challenge came back as %q", got.text)
	}
	if store.Stats().LastWrite != written {
		t.Error("a request that asks nothing was stored")
	}

	const command = "command=%2Fstock&text=jam&trigger_id=1.2"
	sender.want(200, hookRoute+"slack", command, signedAs(t, "slack", "", command, now)...)
	if store.Stats().LastWrite == written {
		t.Error("the slash command was not stored")
	}

	mounted := a.serve(Options{}, func(s *server) http.Handler { return http.StripPrefix("/app/agents", s) })
	mounted.url, mounted.token = mounted.url+"/app/agents", ""
	mounted.http = &http.Client{Transport: a.http.Transport.(*checker).next}
	large := strings.Repeat("x", protocol.MaxBodyBytes)
	mounted.want(202, hookRoute+"github", large, signedAs(t, "github", "d2", large, now)...)
	mounted.want(202, "POST /v1/hooks/acme%2Ftriage/shared?source=ci&token="+hookSecret, "not JSON")
	if got := a.messagesOfTriage(); got != 3 {
		t.Errorf("there are %d messages, want 3", got)
	}
}

func TestADefinitionsTriggerProblemsComeWithItsOthers(t *testing.T) {
	a := start(t, 1)
	a.want(400, "PUT /v1/agents/acme/triage",
		`{"model": "test:echo", "timeout": "soon", "notify": {"to": "x", "on": ["always"]},
		"triggers": [{"name": "a", "prompt": "Hi.", "every": "61 * * * *"}]}`).
		has("timeout:", "notify.on[0]:", "triggers[0].every:")
}
