package protocol

import (
	"bytes"
	"encoding/json"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// Channel is a workspace of a chat service, in which people talk to agents.
type Channel struct {
	Type          string            `json:"type" enum:"slack" doc:"The service."`
	Token         string            `json:"token" doc:"The bot's token, as ${NAME}."`
	SigningSecret string            `json:"signing_secret,omitempty" doc:"For the Events API, as ${NAME}. Give this or app_token."`
	AppToken      string            `json:"app_token,omitempty" doc:"For Socket Mode, as ${NAME}."`
	Domains       map[string]string `json:"domains,omitempty" doc:"The org of each email domain: with acme.com as acme, maria@acme.com is acme/@maria."`
	Members       map[string]string `json:"members,omitempty" doc:"People by their user ID. It wins over domains, and guests match only here."`
	Approvers     []string          `json:"approvers,omitempty" doc:"Patterns of the people who decide, in place of the person who asked."`
	Direct        *Direct           `json:"direct,omitempty" doc:"Who answers direct messages: an agent's ID, or a template for an agent each."`
	Resources     []string          `json:"resources,omitempty" doc:"The agents that may be reached there: all by default."`
	APIURL        string            `json:"api_url,omitempty" doc:"The service's API, if it is not at its usual address."`
}

// Direct says who answers direct messages. With Agent set, its JSON is just that ID.
type Direct struct {
	Agent    AgentID    `json:"-"`
	Template TemplateID `json:"template" doc:"Each person gets an agent of this template at their first message."`
}

// MarshalJSON implements json.Marshaler.
func (d Direct) MarshalJSON() ([]byte, error) {
	if d.Agent != "" {
		return plainjson.Marshal(d.Agent)
	}
	type fields Direct
	return plainjson.Marshal(fields(d))
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Direct) UnmarshalJSON(data []byte) error {
	*d = Direct{}
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &d.Agent)
	}
	type fields Direct
	return json.Unmarshal(data, (*fields)(d))
}

// ChannelStatus is how a channel stands.
type ChannelStatus struct {
	Name      string   `json:"name" doc:"Its name in Settings."`
	Type      string   `json:"type" doc:"The service."`
	Transport string   `json:"transport" enum:"events,socket" doc:"How its messages arrive."`
	Workspace string   `json:"workspace,omitempty" doc:"The workspace's ID, once the service has accepted the token."`
	Node      string   `json:"node,omitempty" doc:"The node that holds the socket, while it is open."`
	Problems  []string `json:"problems" doc:"What is wrong, such as a revoked token, a missing scope or a dead socket."`
	Waiting   int      `json:"waiting" doc:"The messages and clicks that have been acknowledged and not yet acted on."`
	Rooms     []Room   `json:"rooms" doc:"The rooms that are bound to an agent, up to 10,000."`
}

// Room is a room of a channel, and the agent that answers there.
type Room struct {
	ID      string `json:"id" doc:"The service's ID of the room."`
	Name    string `json:"name" doc:"Its name when it was bound."`
	Agent   Ref    `json:"agent" doc:"The agent."`
	Answers string `json:"answers" enum:"mentions,everything" doc:"Which messages start a thread."`
}

// The events of channels. Those of a room are in its agent's main conversation.
const (
	EventRoomBound   EventType = "wardrik.room.bound"
	EventRoomUnbound EventType = "wardrik.room.unbound"
	EventRunRated    EventType = "wardrik.run.rated"
)
