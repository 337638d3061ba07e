package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
)

type channelList struct {
	Channels []protocol.ChannelStatus `json:"channels" doc:"One for each channel in Settings."`
}

func init() { register(channelOperations) }

func channelOperations() []*Operation {
	const proof = "The request proves itself with the channel's signing secret, and the 200 comes once it is committed."
	name := []Param{{Name: "name", InPath: true, Doc: "The channel's name in Settings."}}
	return []*Operation{{
		ID: "channels.list", Route: "GET /v1/channels",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Channels says how each channel stands, and which agent answers in each of its rooms.",
		Summary:     "List the channels, with their health and rooms",
		Description: "A reader on the resource deployment may call it, and sees the rooms of the agents in its reach.",
		Example: Example{Response: `{"channels": [{"name": "slack", "type": "slack", "transport": "socket",
			"workspace": "T0123", "node": "a", "problems": [], "waiting": 0, "rooms": [
			{"id": "C0456", "name": "support", "agent": {"id": "acme/triage"}, "answers": "mentions"}]}]}`},
		Handler: Give(func(c *Call) (channelList, error) {
			channels, err := c.Scope.Channels(c.Ctx)
			return channelList{channels}, err
		}),
	}, {
		ID: "channels.events", Route: "POST /v1/channels/{name}/events",
		Role: Public, Status: http.StatusOK, Urgency: Message,
		Summary: "Deliver an event from Slack", Description: proof + " A URL challenge is sent back.", Params: name,
		Handler: Handler{Takes: "*/*", Gives: textType, Serve: deliverToChannel(false)},
	}, {
		ID: "channels.actions", Route: "POST /v1/channels/{name}/actions",
		Role: Public, Status: http.StatusOK, Urgency: Message,
		Summary: "Deliver a click from Slack", Description: proof, Params: name,
		Handler: Handler{Takes: "*/*", Gives: textType, Serve: deliverToChannel(true)},
	}}
}

func deliverToChannel(action bool) func(*Call) error {
	return func(c *Call) error {
		body, err := c.Body()
		if err != nil {
			return err
		}
		request := channel.Request{Header: c.HTTP.Request().Header, Body: body, Action: action}
		challenge, err := c.host.Runtime.Channels.Deliver(c.Ctx, c.Path("name"), request)
		if err != nil {
			return err
		}
		c.HTTP.Response().Header().Set("Content-Type", textType)
		c.Send(c.Op.Status, []byte(challenge))
		return nil
	}
}
