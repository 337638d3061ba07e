package settings

import (
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
)

// ModelLevel is the capability level that a model's name needs.
func ModelLevel(s protocol.Settings, model string) capability.Level {
	if endpoint, _, _ := SplitModel(model); endpoint == "google" && Builtin(s, endpoint) {
		return capability.Level2
	}
	return capability.Level1
}

// Uses lists what a document needs of the capability level that no field's tag can say.
func Uses(s protocol.Settings) []capability.Use {
	uses := []capability.Use{{Path: "defaults.model", Level: ModelLevel(s, s.Defaults.Model)}}
	for _, model := range slices.Sorted(maps.Keys(s.Prices)) {
		uses = append(uses, capability.Use{Path: "prices." + model, Level: ModelLevel(s, model)})
	}
	if s.OAuth == nil {
		return uses
	}
	for _, name := range slices.Sorted(maps.Keys(s.OAuth.Providers)) {
		if s.OAuth.Providers[name].ClientID == "" {
			path := "oauth.providers." + name + " with no client_id"
			uses = append(uses, capability.Use{Path: path, Level: capability.Level2})
		}
	}
	return uses
}
