package settings

import (
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// HasChannel reports whether Settings has a channel that an agent may use.
func HasChannel(s protocol.Settings, name string, agent protocol.AgentID) bool {
	channel, listed := s.Channels[name]
	return listed && access.Permits(channel.Resources, agent)
}

// SplitRoom splits a notify target such as slack:#updates into its channel, and its room's name or ID.
func SplitRoom(target string) (channel, room string, ok bool) {
	channel, room, _ = strings.Cut(target, ":")
	room = strings.TrimPrefix(room, "#")
	return channel, room, room != "" && nameSyntax.MatchString(channel)
}

// CheckChannels adds a problem for each of a definition's channels that its agent may not use.
func CheckChannels(s protocol.Settings, agent protocol.AgentID, names []string, problems *protocol.Problems) {
	for _, name := range names {
		if !HasChannel(s, name, agent) {
			problems.Addf("channels", "this agent has no channel %.64q; add it to channels in Settings", name)
		}
	}
}

func (c *checker) channel(path, _ string, channel protocol.Channel) {
	if channel.Type != "slack" {
		c.Addf(path+".type", "must be slack")
	}
	if channel.Token == "" {
		c.Addf(path+".token", "is required")
	}
	if (channel.SigningSecret == "") == (channel.AppToken == "") {
		c.Addf(path, "needs either signing_secret, for the Events API, or app_token, for Socket Mode")
	}
	c.secret(path+".token", channel.Token)
	c.secret(path+".signing_secret", channel.SigningSecret)
	c.secret(path+".app_token", channel.AppToken)
	if channel.APIURL != "" {
		c.plainURL(path+".api_url", channel.APIURL)
	}
	each(path+".domains", channel.Domains, func(path, domain, org string) {
		if domain == "" || strings.ContainsAny(domain, "@/* ") || !access.IsPerson(org+"/@someone") {
			c.Addf(path, "must give a domain such as acme.com an org such as acme")
		}
	})
	each(path+".members", channel.Members, func(path, _, person string) {
		if !access.IsPerson(person) {
			c.Addf(path, "must be a person, such as acme/@maria")
		}
	})
	for _, pattern := range channel.Approvers {
		if !strings.Contains(pattern, "*") && !access.IsPerson(pattern) {
			c.Addf(path+".approvers", "%.64q must be a person such as acme/@jon, or a pattern such as acme/*", pattern)
		}
	}
	if d := channel.Direct; d != nil && d.Agent.Validate() != nil && d.Template.Validate() != nil {
		c.Addf(path+".direct", "must be an agent's ID, or {template: ID}")
	}
	c.resources(path, channel.Resources)
}
