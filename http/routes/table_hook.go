package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/runtime/plan/trigger"
)

func init() { register(hookOperations) }

func hookOperations() []*Operation {
	return []*Operation{{
		ID: "hooks.deliver", Route: "POST /v1/hooks/{agent}/{trigger}",
		Role: Public, Status: http.StatusAccepted, Urgency: Message,
		OtherStatus: http.StatusOK, OtherGives: textType,
		Summary: "Deliver a webhook",
		Description: "The request proves itself with the trigger's secret, and the last segment is the trigger. The " +
			"202 comes once the message is committed. A failed check is the same 404 as an unknown trigger. Slack's " +
			"URL challenge and its slash commands are answered with a 200.",
		Params:  []Param{{Name: "token", Doc: "The shared secret, for a sender that cannot set a header."}},
		Handler: Handler{Takes: "*/*", Serve: deliverHook},
	}}
}

func deliverHook(c *Call) error {
	body, err := c.Body()
	if err != nil {
		return err
	}
	r := c.HTTP.Request()
	request := trigger.Request{Header: r.Header, Query: r.URL.Query(), Body: body}
	challenge, err := c.host.Runtime.Deliver(c.Ctx, c.Target.Agent, c.Path("trigger"), request)
	switch {
	case err != nil:
		return err
	case challenge != "" || request.IsSlashCommand():
		c.HTTP.Response().Header().Set("Content-Type", textType)
		c.Send(c.Op.OtherStatus, []byte(challenge))
	default:
		c.Send(c.Op.Status, nil)
	}
	return nil
}
