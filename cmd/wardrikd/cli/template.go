package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type templateCommands struct {
	List    templateListCommand    `cmd:"" help:"List templates."`
	Show    templateShowCommand    `cmd:"" help:"Show a template's versions, and compare the two of a rollout."`
	Save    templateSaveCommand    `cmd:"" help:"Save a new version, which goes live unless it is a draft."`
	Rollout templateRolloutCommand `cmd:"" help:"Give a version to some or all of the agents, or go back to one."`
	Delete  templateDeleteCommand  `cmd:"" help:"Delete a template that no agent uses."`
}

func (templateCommands) Help() string {
	return `To try a change on a tenth of the agents, and then take it back:

	wardrikd template save acme/triage triage.yaml --draft
	wardrikd template rollout acme/triage 2 --percent 10
	wardrikd template show acme/triage
	wardrikd template rollout acme/triage 1`
}

type templateArg struct {
	Template protocol.TemplateID `arg:"" help:"The template's ID, such as acme/triage."`
}

func allTemplates(ctx context.Context, api *client.Client) ([]protocol.TemplateSummary, error) {
	return allPages(func(page protocol.Page) ([]protocol.TemplateSummary, *string, error) {
		got, err := api.Templates(ctx, page)
		return got.Templates, got.Next, err
	})
}

func describeRollout(rollout *protocol.Rollout) string {
	if rollout == nil {
		return ""
	}
	return fmt.Sprintf("%d@%g%%", rollout.Version, orZero(rollout.Percent))
}

func warnOfMissingVars(term console, version protocol.Template) {
	for _, name := range slices.Sorted(maps.Keys(version.MissingVars)) {
		term.note("Warning: version %d of %s needs the var %s, which %d of its %d agents lack. Their runs fail on it.",
			version.Version, version.ID, name, version.MissingVars[name], version.Agents)
	}
}

// checkVars says nothing to a definer who may not read the template.
func checkVars(ctx context.Context, term console, api *client.Client, id protocol.TemplateID, version int) {
	if found, err := api.Template(ctx, id, version); err == nil {
		warnOfMissingVars(term, found)
	}
}

type templateListCommand struct{ clientFlags }

func (c *templateListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	templates, err := allTemplates(ctx, api)
	if err != nil {
		return err
	}
	return term.result(fields{"templates": templates}, func() {
		header := row{"TEMPLATE", "LIVE", "LATEST", "ROLLOUT", "AGENTS"}
		list(term, templates, "There are no templates.", header, func(t protocol.TemplateSummary) row {
			return row{t.ID, t.Live, t.Latest, describeRollout(t.Rollout), t.Agents}
		})
	})
}

type templateShowCommand struct {
	templateArg
	Version    int  `arg:"" optional:"" help:"The version whose definition to show (default: the live one)."`
	Definition bool `help:"Print only the definition, as a file for 'template save'."`
	clientFlags
}

func (c *templateShowCommand) Run(ctx context.Context, term console, api *client.Client) error {
	found, err := api.Template(ctx, c.Template, c.Version)
	switch {
	case err != nil:
		return err
	case c.Definition && term.json:
		return term.result(found.Definition, nil)
	case c.Definition:
		return term.yaml(found.Definition)
	case term.json:
		return term.result(found, nil)
	}
	term.table(row{"Template", found.ID}, row{"Live", found.Live},
		row{"Was live", strings.Trim(fmt.Sprint(found.WasLive), "[]")},
		row{"Rollout", describeRollout(found.Rollout)}, row{"Agents", found.Agents})
	warnOfMissingVars(term, found)
	if found.Comparison != nil {
		term.say("")
		header := row{"VERSION", "RUNS", "FAILED", "COST-PER-RUN", "MS-PER-RUN"}
		list(term, found.Comparison, "", header, func(v protocol.VersionRuns) row {
			runs := max(v.Runs, 1)
			return row{v.Version, v.Runs, v.Failed, dollars(v.USD / float64(runs)), v.DurationMS / runs}
		})
	}
	term.say("")
	list(term, found.Versions, "", row{"VERSION", "BY", "AT"}, versionRow)
	term.say("")
	term.say("# Version %d", found.Version)
	return term.yaml(found.Definition)
}

type templateSaveCommand struct {
	templateArg
	File  string `arg:"" help:"The definition as YAML or JSON, or - for standard input."`
	Draft bool   `help:"Give it to no agent until a rollout."`
	clientFlags
}

func (c *templateSaveCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := c.Template.Validate(); err != nil {
		return err
	}
	definition, file, err := readDocument[protocol.Definition](ctx, term, c.File)
	if err != nil {
		return err
	}
	version, err := api.PutTemplate(ctx, c.Template, definition, c.Draft)
	if err != nil {
		return file.Locate(err)
	}
	checkVars(ctx, term, api, c.Template, version)
	state := "live"
	if c.Draft {
		state = "a draft"
	}
	return term.done(fields{"version": version}, "Saved version %d of %s, which is %s.", version, c.Template, state)
}

type templateRolloutCommand struct {
	templateArg
	Version int     `arg:"" help:"The version."`
	Percent float64 `default:"100" help:"The share of the agents that get it. 100 makes it live, and 0 ends a rollout."`
	clientFlags
}

func (c *templateRolloutCommand) Run(ctx context.Context, term console, api *client.Client) error {
	now, err := api.RollOut(ctx, c.Template, protocol.Rollout{Version: c.Version, Percent: &c.Percent})
	if err != nil {
		return err
	}
	checkVars(ctx, term, api, c.Template, c.Version)
	if now.Rollout == nil {
		return term.done(now, "Every agent of %s gets version %d.", c.Template, now.Live)
	}
	return term.done(now, "%g%% of the agents of %s get version %d, and the others version %d.",
		c.Percent, c.Template, c.Version, now.Live)
}

type templateDeleteCommand struct {
	templateArg
	yesFlag
	clientFlags
}

func (c *templateDeleteCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := c.confirm(ctx, term, "Delete %s, with all its versions?", c.Template); err != nil {
		return err
	}
	if err := api.DeleteTemplate(ctx, c.Template); err != nil {
		return err
	}
	return term.done(fields{"deleted": c.Template}, "Deleted %s.", c.Template)
}
