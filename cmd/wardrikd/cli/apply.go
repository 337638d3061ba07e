package cli

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type applyCommand struct {
	Dir    string `arg:"" help:"The folder, which has templates/ORG/NAME.yaml and agents/ID.yaml."`
	DryRun bool   `help:"Show the difference, and change nothing."`
	Prune  bool   `help:"Also delete what has no file, of the owners that have a folder."`
	yesFlag
	clientFlags
}

func (applyCommand) Help() string {
	return `A file's path is its ID. What already matches its file is left alone, so a second run changes nothing.

	wardrikd apply fleet --dry-run
	wardrikd apply fleet --prune --yes`
}

// The actions of a change.
const (
	actionCreate = "create"
	actionUpdate = "update"
	actionDelete = "delete"
)

// change is one step from the cluster to the folder.
type change struct {
	Action string `json:"action"`
	resource
	Difference []string `json:"difference,omitempty"`

	wanted *declared
	etag   string // of the agent's definition that was compared
}

func (c *applyCommand) Run(ctx context.Context, term console, api *client.Client) error {
	files, err := readFolder(ctx, term, c.Dir)
	if err != nil {
		return err
	}
	changes := []change{}
	for _, wanted := range files.inOrder() {
		found, err := compareWithCluster(ctx, api, wanted)
		if err != nil {
			return err
		}
		if found.Action != "" {
			changes = append(changes, found)
		}
	}
	if c.Prune {
		deletions, err := findUndeclared(ctx, api, files)
		if err != nil {
			return err
		}
		changes = append(changes, deletions...)
		if err := c.confirmDeletions(ctx, term, deletions); err != nil {
			return err
		}
	}
	for i, each := range changes {
		if err := c.carryOut(ctx, term, api, each); err != nil {
			term.note("Stopped at the %s %s, after %d of %s.", each.Kind, each.ID, i, count(len(changes), "change"))
			return err
		}
	}
	for _, each := range changes { // only now, since the folder's agents may have brought the vars
		if each.Kind == kindTemplate && each.Action == actionUpdate && !c.DryRun {
			checkVars(ctx, term, api, protocol.TemplateID(each.ID), 0)
		}
	}
	return term.result(fields{"changes": changes, "dry_run": c.DryRun}, func() {
		switch {
		case len(changes) == 0:
			term.say("The cluster already matches %s.", c.Dir)
		case c.DryRun:
			term.say("That would be %s. Nothing was changed.", count(len(changes), "change"))
		default:
			term.say("Made %s.", count(len(changes), "change"))
		}
	})
}

func (c *applyCommand) confirmDeletions(ctx context.Context, term console, deletions []change) error {
	if c.DryRun || c.Yes || len(deletions) == 0 {
		return nil
	}
	for _, each := range deletions {
		term.note("The %s %s has no file.", each.Kind, each.ID)
	}
	return c.confirm(ctx, term, "Delete these %d, with their history?", len(deletions))
}

// compareWithCluster gives no action for what already matches. A template matches by its live version, so a rollout
// goes on until the file changes.
func compareWithCluster(ctx context.Context, api *client.Client, wanted *declared) (found change, err error) {
	found = change{resource: wanted.resource, wanted: wanted}
	var current protocol.Definition
	onlyDrafts := false
	if wanted.Kind == kindTemplate {
		var stored protocol.Template
		stored, err = api.Template(ctx, protocol.TemplateID(wanted.ID), 0)
		current, onlyDrafts = stored.Definition, stored.Live == 0
	} else {
		var stored protocol.DefinitionView
		stored, err = api.Definition(ctx, protocol.AgentID(wanted.ID))
		current, found.etag = stored.Definition, stored.ETag
	}
	found.Difference = difference(current, wanted.definition)
	switch {
	case protocol.TypeOf(err) == protocol.NotFound:
		found.Action = actionCreate
	case err != nil:
		return found, err
	case onlyDrafts || len(changedKeys(current, wanted.definition)) > 0:
		found.Action = actionUpdate
	}
	return found, nil
}

// findUndeclared lists agents before templates, which cannot go while they are used. An owner's agents count only if
// it has a folder under agents, so that a folder of templates never prunes the agents that a program defines.
func findUndeclared(ctx context.Context, api *client.Client, files folder) (deletions []change, _ error) {
	var patterns []string
	for owner := range files.owners {
		if owner.Kind == kindAgent {
			patterns = append(patterns, owner.ID+"/agent/*")
		}
	}
	slices.Sort(patterns)
	add := func(r resource) {
		if files.files[r] == nil {
			deletions = append(deletions, change{Action: actionDelete, resource: r})
		}
	}
	for _, pattern := range patterns {
		owned := protocol.Selection{Resources: []string{pattern}}
		agents, err := allAgents(ctx, api, protocol.AgentQuery{Selection: owned})
		if err != nil {
			return nil, err
		}
		for _, agent := range agents {
			if agent.Conversation == "" && files.owners[resource{kindAgent, agent.ID.Owner()}] {
				add(resource{kindAgent, string(agent.ID)})
			}
		}
	}
	templates, err := allTemplates(ctx, api)
	for _, each := range templates {
		if files.owners[resource{kindTemplate, each.ID.Owner()}] {
			add(resource{kindTemplate, string(each.ID)})
		}
	}
	return deletions, err
}

func (c *applyCommand) carryOut(ctx context.Context, term console, api *client.Client, each change) error {
	if !c.DryRun {
		if err := each.make(ctx, api); err != nil {
			return err
		}
	}
	if term.json {
		return nil
	}
	term.say("%s %s %s", each.Action, each.Kind, each.ID)
	if c.DryRun {
		for _, line := range each.Difference {
			term.say("  %s", line)
		}
	}
	return nil
}

func (c change) make(ctx context.Context, api *client.Client) (err error) {
	switch {
	case c.Action == actionDelete && c.Kind == kindTemplate:
		return api.DeleteTemplate(ctx, protocol.TemplateID(c.ID))
	case c.Action == actionDelete:
		return api.Forget(ctx, protocol.AgentID(c.ID))
	case c.Kind == kindTemplate:
		_, err = api.PutTemplate(ctx, protocol.TemplateID(c.ID), c.wanted.definition, false)
	default:
		_, err = api.DefineIf(ctx, protocol.AgentID(c.ID), c.wanted.definition, c.etag)
	}
	return c.wanted.file.Locate(err)
}
