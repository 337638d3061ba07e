package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/runtime/plan/trigger"
)

func hookOperations() []*operation {
	return []*operation{{
		id: "hooks.deliver", route: "POST /v1/hooks/{agent}/{trigger}", role: public, status: http.StatusAccepted,
		otherStatus: http.StatusOK, otherGives: textType,
		summary: "Deliver a webhook",
		description: "The request proves itself with the trigger's secret, and the last segment is the trigger. The 202 comes once the " +
			"message is committed. A failed check is the same 404 as an unknown trigger. " +
			"Slack's URL challenge and its slash commands are answered with a 200.",
		params:  []param{{name: "token", doc: "The shared secret, for a sender that cannot set a header."}},
		handler: handler{takes: "*/*", serve: deliverHook},
	}}
}

func deliverHook(c *call) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	r := c.http.Request()
	request := trigger.Request{Header: r.Header, Query: r.URL.Query(), Body: body}
	challenge, err := c.server.runtime.Deliver(c.ctx, c.target.Agent, c.path("trigger"), request)
	switch {
	case err != nil:
		return err
	case challenge != "" || request.IsSlashCommand():
		c.http.Response().Header().Set("Content-Type", textType)
		c.server.send(c.http, c.op.otherStatus, []byte(challenge))
	default:
		c.server.send(c.http, c.op.status, nil)
	}
	return nil
}
