package cli

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type settingsCommands struct {
	Get      settingsGetCommand      `cmd:"" help:"Print Settings as YAML, with their version."`
	Apply    settingsApplyCommand    `cmd:"" help:"Replace Settings with a file, on every node at once."`
	Versions settingsVersionsCommand `cmd:"" help:"List the last 20 versions of Settings."`
	Restore  settingsRestoreCommand  `cmd:"" help:"Go back to an earlier version of Settings."`
}

func (settingsCommands) Help() string {
	return `To change them without undoing what someone else changes meanwhile:

	wardrikd settings get > settings.yaml
	$EDITOR settings.yaml
	wardrikd settings apply settings.yaml`
}

// versionComment carries the ETag through a person's editor.
const versionComment = "# Settings version: "

var versionInFile = regexp.MustCompile(`(?m)^` + versionComment + `(\w+)`)

type settingsGetCommand struct{ clientFlags }

func (c *settingsGetCommand) Run(ctx context.Context, term console, api *client.Client) error {
	settings, version, err := api.Settings(ctx)
	switch {
	case err != nil:
		return err
	case term.json:
		term.note("version %s", version)
		return term.result(settings, nil)
	}
	term.say("%s%s", versionComment, version)
	if len(sections(settings)) == 0 { // keys could not be added after {}
		term.say("defaults:")
		return nil
	}
	return term.yaml(settings)
}

type settingsApplyCommand struct {
	File      string `arg:"" help:"All of Settings as YAML or JSON, or - for standard input."`
	IfVersion string `xor:"version" placeholder:"VERSION" help:"Refuse unless this version is in force (default: the one in the file's comment, if any)."`
	Force     bool   `xor:"version" help:"Apply it even if Settings have changed since the file's version."`
	clientFlags
}

func (settingsApplyCommand) Help() string {
	return `Whatever the file leaves out is removed. A wrong file is refused whole, with the line of each problem.

	wardrikd settings apply settings.yaml`
}

func (c *settingsApplyCommand) Run(ctx context.Context, term console, api *client.Client) error {
	wanted, file, err := readDocument[protocol.Settings](ctx, term, c.File)
	if err != nil {
		return err
	}
	current, version, err := api.Settings(ctx)
	if err != nil {
		return err
	}
	changes := changedSections(current, wanted)
	if len(changes) == 0 {
		return term.done(fields{"version": version, "changes": changes}, "Settings are already so, at version %s.",
			version)
	}
	if match := versionInFile.FindStringSubmatch(file.Text); match != nil && !c.Force {
		version = match[1]
	}
	version, err = api.PutSettings(ctx, wanted, cmp.Or(c.IfVersion, version))
	if protocol.TypeOf(err) == protocol.Conflict {
		return errors.New("nothing was applied, since Settings have changed after that version: get them again and repeat the edit, or overwrite them with --force")
	}
	if err != nil {
		return file.Locate(err)
	}
	return term.done(fields{"version": version, "changes": changes}, "Applied Settings as version %s: %s.",
		version, strings.Join(changes, ", "))
}

func changedSections(before, after protocol.Settings) []string {
	changes, old := []string{}, sections(before)
	for key, value := range sections(after) {
		if was, ok := old[key]; !ok {
			changes = append(changes, "added "+key)
		} else if !slices.Equal(was, value) {
			changes = append(changes, "changed "+key)
		}
		delete(old, key)
	}
	for key := range old {
		changes = append(changes, "removed "+key)
	}
	slices.Sort(changes)
	return changes
}
