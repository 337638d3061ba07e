package slack

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
)

var (
	idSyntax        = regexp.MustCompile(`^[A-Z0-9]{1,32}$`)
	timestampSyntax = regexp.MustCompile(`^[0-9]{1,12}\.[0-9]{1,9}$`)

	errMalformed = protocol.Errorf(protocol.InvalidRequest, "the body is not as Slack sends it")
)

type ref struct {
	ID string `json:"id"`
}

// payload is an event's envelope or a click. The library's own types fail on the kinds that it does not know.
type payload struct {
	Type      string `json:"type"`
	Challenge string `json:"challenge"`

	TeamID         string          `json:"team_id"`
	Authorizations []authorization `json:"authorizations"`
	Event          json.RawMessage `json:"event"`

	Team    ref `json:"team"`
	User    ref `json:"user"`
	Channel ref `json:"channel"`
	Message struct {
		TS       string `json:"ts"`
		ThreadTS string `json:"thread_ts"`
	} `json:"message"`
	Actions []struct {
		ActionID string `json:"action_id"`
		ActionTS string `json:"action_ts"`
		Value    string `json:"value"`
		Selected field  `json:"selected_option"`
	} `json:"actions"`
	State struct {
		Values map[string]map[string]field `json:"values"`
	} `json:"state"`
}

// authorization names a workspace that has the app. In a shared room, the envelope's may be the sender's.
type authorization struct {
	TeamID string `json:"team_id"`
}

type field struct {
	Value string `json:"value"`
}

type event struct {
	Type        string `json:"type"`
	Subtype     string `json:"subtype"`
	BotID       string `json:"bot_id"`
	User        string `json:"user"`
	Inviter     string `json:"inviter"`
	Channel     string `json:"channel"`
	ChannelType string `json:"channel_type"`
	Text        string `json:"text"`
	TS          string `json:"ts"`
	ThreadTS    string `json:"thread_ts"`
	EventTS     string `json:"event_ts"`
	Edited      any    `json:"edited"`
	Files       []struct {
		Name     string `json:"name"`
		MIMEType string `json:"mimetype"`
		URL      string `json:"url_private"`
	} `json:"files"`
}

func (w *workspace) Receive(request channel.Request, self channel.Identity) (channel.Delivery, error) {
	verifier, err := slackapi.NewSecretsVerifier(request.Header, w.config.SigningSecret)
	if err == nil {
		_, err = verifier.Write(request.Body)
	}
	// The library's errors have the signature that was expected, so they go nowhere.
	if err != nil || verifier.Ensure() != nil {
		return channel.Delivery{}, protocol.Errorf(protocol.Unauthorized,
			"the signature is wrong, or over five minutes old; check signing_secret, and the node's clock")
	}
	body := request.Body
	if request.Action {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return channel.Delivery{}, errMalformed
		}
		if form.Has("ssl_check") {
			return channel.Delivery{}, nil
		}
		body = []byte(form.Get("payload"))
	}
	return read(body, self)
}

func read(body []byte, self channel.Identity) (delivery channel.Delivery, err error) {
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return delivery, errMalformed
	}
	switch {
	case p.Type != "event_callback" && p.Type != "block_actions":
		return channel.Delivery{Challenge: p.Challenge}, nil
	case self.Workspace == "":
		return delivery, protocol.Errorf(protocol.Unavailable, "Slack has not yet accepted the channel's token")
	case cmp.Or(p.TeamID, p.Team.ID) != self.Workspace &&
		!slices.Contains(p.Authorizations, authorization{self.Workspace}):
		return delivery, protocol.Errorf(protocol.Forbidden, "this is from another workspace than the channel's")
	}
	in := p.click()
	// The other kinds of event give these fields other types.
	var e event
	if json.Unmarshal(p.Event, &e) == nil {
		in = e.input(self)
	}
	if in.Kind == "" {
		return delivery, nil
	}
	// These go into keys and names.
	if !idSyntax.MatchString(in.Room) || !idSyntax.MatchString(cmp.Or(in.User, "U")) ||
		!timestampSyntax.MatchString(in.ID) || !timestampSyntax.MatchString(cmp.Or(in.Thread, in.ID)) {
		return delivery, errMalformed
	}
	return channel.Delivery{Input: in}, nil
}

func (p payload) click() channel.Input {
	if len(p.Actions) == 0 {
		return channel.Input{}
	}
	action := p.Actions[0]
	kind := channel.Kind(action.ActionID)
	if slices.Contains([]channel.Kind{channel.Message, channel.Joined, channel.Left, noteField}, kind) {
		return channel.Input{}
	}
	return channel.Input{
		Kind: kind, Place: channel.Place{Room: p.Channel.ID, Thread: p.Message.ThreadTS}, ID: action.ActionTS,
		User: p.User.ID, Text: p.State.Values[noteField][noteField].Value,
		Value: cmp.Or(action.Value, action.Selected.Value), Post: p.Message.TS,
	}
}

func (e event) input(self channel.Identity) channel.Input {
	in := channel.Input{Place: channel.Place{Room: e.Channel}, ID: e.EventTS}
	switch e.Type {
	case "message", "app_mention":
		return e.message(self)
	case "member_joined_channel":
		if e.User == self.Bot {
			in.Kind, in.User = channel.Joined, e.Inviter
		}
	case "channel_left", "group_left", "channel_deleted", "group_deleted":
		in.Kind = channel.Left
	}
	return in
}

// message gives the same input for a message and for its app_mention.
func (e event) message(self channel.Identity) channel.Input {
	written := slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message"}, e.Subtype)
	if !written || e.Edited != nil || e.BotID != "" || e.User == "" || e.User == self.Bot || e.User == "USLACKBOT" {
		return channel.Input{}
	}
	bot := "<@" + self.Bot + ">"
	in := channel.Input{
		Kind: channel.Message, Place: channel.Place{Room: e.Channel, Thread: cmp.Or(e.ThreadTS, e.TS)}, ID: e.TS,
		User: e.User, Text: strings.TrimPrefix(strings.TrimSpace(e.Text), bot),
		Mention: e.Type == "app_mention" || strings.Contains(e.Text, bot),
		Direct:  e.ChannelType == "im" || strings.HasPrefix(e.Channel, "D"),
	}
	for _, file := range e.Files[:min(len(e.Files), protocol.MaxAttachments)] {
		in.Files = append(in.Files, channel.File(file))
	}
	return in
}
