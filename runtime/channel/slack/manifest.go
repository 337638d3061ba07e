package slack

// scopes are all that the bot's calls and events need.
var scopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write", "files:read", "groups:history",
	"groups:read", "im:history", "users:read", "users:read.email",
}

var events = []string{
	"app_mention", "channel_deleted", "channel_left", "group_deleted", "group_left", "member_joined_channel",
	"message.channels", "message.groups", "message.im",
}

// Manifest describes the app to Slack. routes is the public URL of /v1/channels/NAME, or "" for Socket Mode.
func Manifest(name, routes string) map[string]any {
	type object = map[string]any
	subscriptions, interactivity := object{"bot_events": events}, object{"is_enabled": true}
	if routes != "" {
		subscriptions["request_url"], interactivity["request_url"] = routes+"/events", routes+"/actions"
	}
	return object{
		"display_information": object{"name": name},
		"features": object{
			"bot_user": object{"display_name": name, "always_online": true},
			"app_home": object{"messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
		},
		"oauth_config": object{"scopes": object{"bot": scopes}},
		"settings": object{
			"event_subscriptions": subscriptions, "interactivity": interactivity, "socket_mode_enabled": routes == "",
			"org_deploy_enabled": false, "token_rotation_enabled": false,
		},
	}
}
