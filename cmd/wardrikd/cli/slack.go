package cli

import (
	"context"
	"encoding/json"
	"net/url"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel/slack"
)

// maxAppName is Slack's limit.
const maxAppName = 35

type slackCommands struct {
	Manifest slackManifestCommand `cmd:"" help:"Print the manifest from which Slack makes the app."`
	Rooms    slackRoomsCommand    `cmd:"" help:"List the rooms, and the agent that answers in each."`
}

type slackManifestCommand struct {
	Name      string `default:"Wardrik" help:"What people call the app in Slack."`
	PublicURL string `placeholder:"URL" help:"Where Slack reaches the cluster. Without it, the app uses Socket Mode."`
	Channel   string `default:"slack" help:"The channel's name in Settings."`
}

func (c *slackManifestCommand) Run(term console) error {
	if length := utf8.RuneCountInString(c.Name); length == 0 || length > maxAppName {
		return failure(exitUsage, "--name must be 1 to %d characters", maxAppName)
	}
	routes := ""
	if c.PublicURL != "" {
		base, err := url.Parse(c.PublicURL)
		if err != nil || base.Scheme != "https" || base.Host == "" || base.RawQuery+base.Fragment != "" {
			return failure(exitUsage, "--public-url must be an https address, such as https://agents.example.com")
		}
		routes = base.JoinPath("v1", "channels", c.Channel).String()
	}
	encoder := json.NewEncoder(term.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(slack.Manifest(c.Name, routes))
}

type slackRoomsCommand struct{ clientFlags }

func (c *slackRoomsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	channels, err := api.Channels(ctx)
	if err != nil {
		return err
	}
	return term.result(map[string][]protocol.ChannelStatus{"channels": channels}, func() {
		var rooms []row
		for _, channel := range channels {
			for _, room := range channel.Rooms {
				rooms = append(rooms, row{channel.Name, "#" + room.Name, room.ID, room.Agent.ID, room.Answers})
			}
		}
		list(term, rooms, "No room is bound to an agent.", row{"CHANNEL", "ROOM", "ID", "AGENT", "ANSWERS"},
			func(r row) row { return r })
	})
}
