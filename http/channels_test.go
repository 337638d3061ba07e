package httpapi

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel/slack/slacktest"
)

func init() {
	addRules(map[string]rule{
		"channels.list":    {protocol.Reader, "/v1/channels", 200, 0},
		"channels.events":  {routes.Public, "/v1/channels/slack/events", 404, 404},
		"channels.actions": {routes.Public, "/v1/channels/slack/actions", 404, 404},
	})
}

func TestSlackOverHTTP(t *testing.T) {
	a, workspace := start(t, 1), slacktest.New(t, []string{"chat:write", "channels:read", "channels:history"})
	a.want(204, "PUT /v1/secrets/BOT", fmt.Sprintf(`{"value": %q}`, slacktest.Token))
	a.want(204, "PUT /v1/secrets/SIGNING", fmt.Sprintf(`{"value": %q}`, slacktest.SigningSecret))
	a.want(400, "PUT /v1/deployment/settings", `{"channels": {"slack": {"type": "irc", "token": "xoxb-plain"}}}`).
		has("channels.slack.type", "channels.slack.token", "signing_secret")
	a.want(200, "PUT /v1/deployment/settings", fmt.Sprintf(`{"channels": {"slack": {"type": "slack", "token": "${BOT}",
		"signing_secret": "${SIGNING}", "members": {"U1": "acme/@jon"}, "direct": "acme/triage",
		"api_url": "%s/api/"}}}`, workspace.URL))
	a.do("PUT /v1/agents/acme/triage", `{"model": "test:echo", "channels": ["slack"]}`)
	clustertest.Eventually(t, "the workspace is known", func() bool {
		return strings.Contains(a.want(200, "GET /v1/channels", "").text, slacktest.Team)
	})
	a.want(200, "GET /v1/agents/acme/triage/resolved", "").has(`'channels':{'slack':'T0123'}`)

	slack := a.caller
	slack.token = ""
	post := func(status int, route, secret string, payload slacktest.Object) response {
		header, body := slacktest.Sign(payload, secret, time.Now())
		return slack.want(status, "POST /v1/channels/slack/"+route, string(body),
			"X-Slack-Signature: "+header.Get("X-Slack-Signature"),
			"X-Slack-Request-Timestamp: "+header.Get("X-Slack-Request-Timestamp"))
	}
	challenge := slacktest.Object{"type": "url_verification", "challenge": "abc"}
	post(401, "events", "wrong", challenge)
	post(200, "events", slacktest.SigningSecret, challenge).has("abc")
	post(200, "events", slacktest.SigningSecret, slacktest.Event(slacktest.Object{
		"type": "message", "channel": "D1", "user": "U1", "text": "hello", "ts": "1.1",
	}))
	clustertest.Eventually(t, "the answer is whole", func() bool {
		thread := workspace.Thread("D1", "1.1")
		return len(thread) == 1 && thread[0].Control("rate_up") != nil
	})
	click := workspace.Click("U1", workspace.Thread("D1", "1.1")[0], "rate_up", "", "")
	post(200, "actions", slacktest.SigningSecret, click)
	clustertest.Eventually(t, "the rating is taken", func() bool { return workspace.Whispers("D1", "U1") != "" })
}
