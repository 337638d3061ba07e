package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

func versionRow(v protocol.Saved) row { return row{v.Version, orZero(v.By).ID, moment(v.At)} }

// listVersions takes them newest first, and shows the keys in which each differs from the one before it.
func listVersions[V any](term console, versions []V, split func(V) (protocol.Saved, any)) {
	var rows []row
	for i := range versions {
		version, document := split(versions[i])
		var changed []string
		if i+1 < len(versions) {
			_, earlier := split(versions[i+1])
			changed = changedKeys(earlier, document)
		}
		rows = append(rows, append(versionRow(version), strings.Join(changed, ",")))
	}
	list(term, rows, "Nothing has been saved.", row{"VERSION", "BY", "AT", "CHANGED"}, func(r row) row { return r })
}

type versionArg struct {
	Version int `arg:"" help:"The version's number, as 'versions' lists it."`
}

func (a versionArg) notKept() error {
	return failure(exitNotFound, "version %d is not among those that are kept", a.Version)
}

type agentPatchCommand struct {
	agentArg
	File string `arg:"" help:"The keys to change as YAML or JSON, or - for standard input."`
	clientFlags
}

func (agentPatchCommand) Help() string {
	return `What is left out stays as it is, and null removes a key.

	echo 'instructions: Be brief.' | wardrikd agent patch acme/triage -`
}

func (c *agentPatchCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := c.Agent.Validate(); err != nil {
		return err
	}
	patch, file, err := readDocument[json.RawMessage](ctx, term, c.File)
	if err != nil {
		return err
	}
	patched, err := api.PatchDefinition(ctx, c.Agent, patch, "")
	if err != nil {
		return file.Locate(err)
	}
	return term.done(patched, "Changed %s.", c.Agent)
}

type agentVersionsCommand struct {
	agentArg
	clientFlags
}

func (c *agentVersionsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	versions, err := api.DefinitionVersions(ctx, c.Agent)
	if err != nil {
		return err
	}
	return term.result(fields{"versions": versions}, func() {
		listVersions(term, versions, func(v protocol.DefinitionVersion) (protocol.Saved, any) {
			return v.Saved, v.Definition
		})
	})
}

type agentRestoreCommand struct {
	agentArg
	versionArg
	clientFlags
}

func (c *agentRestoreCommand) Run(ctx context.Context, term console, api *client.Client) error {
	versions, err := api.DefinitionVersions(ctx, c.Agent)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(versions, func(v protocol.DefinitionVersion) bool { return v.Version == c.Version })
	if i < 0 {
		return c.notKept()
	}
	defined, err := api.Define(ctx, c.Agent, versions[i].Definition)
	if err != nil {
		return err
	}
	return term.done(defined, "Defined %s as it was in version %d.", c.Agent, c.Version)
}

type settingsVersionsCommand struct{ clientFlags }

func (c *settingsVersionsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	versions, err := api.SettingsVersions(ctx)
	if err != nil {
		return err
	}
	return term.result(fields{"versions": versions}, func() {
		listVersions(term, versions, func(v protocol.SettingsVersion) (protocol.Saved, any) {
			return v.Saved, v.Settings
		})
	})
}

type settingsRestoreCommand struct {
	versionArg
	clientFlags
}

func (c *settingsRestoreCommand) Run(ctx context.Context, term console, api *client.Client) error {
	versions, err := api.SettingsVersions(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(versions, func(v protocol.SettingsVersion) bool { return v.Version == c.Version })
	if i < 0 {
		return c.notKept()
	}
	version, err := api.PutSettings(ctx, versions[i].Settings, "")
	if err != nil {
		return err
	}
	return term.done(fields{"version": version}, "Settings are as they were in version %d.", c.Version)
}
