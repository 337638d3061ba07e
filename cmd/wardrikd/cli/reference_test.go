package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var update = flag.Bool("update", false, "write the manual's reference of commands")

const referencePath = "../../../docs/reference/commands.md"

const referenceOpening = `<!-- Generated from the commands in cmd/wardrikd/cli by "make generate". Do not edit. -->

# Commands

This page lists every command of ~wardrikd~. ~wardrikd COMMAND --help~ prints the same for one command.
Flags come after the command. A flag wins over its variable, and an empty variable counts as unset.
[Command-line conventions](cli.md) covers output and exit codes.

`

func TestCommandReferenceIsCurrent(t *testing.T) {
	want := commandReference(newParser().Model)
	if *update {
		check(t, os.MkdirAll(filepath.Dir(referencePath), 0o755))
		check(t, os.WriteFile(referencePath, []byte(want), 0o644))
	}
	got, err := os.ReadFile(referencePath)
	check(t, err)
	if string(got) != want {
		t.Fatal("docs/reference/commands.md is stale: run make generate")
	}
}

// reference is a page of Markdown.
type reference struct{ strings.Builder }

func commandReference(app *kong.Application) string {
	var page reference
	page.prose(referenceOpening + "| Command | What it does |\n|---|---|\n")
	for _, command := range app.Leaves(true) {
		link := fmt.Sprintf("[`%s`](#%s)", commandName(command), strings.ReplaceAll(commandName(command), " ", "-"))
		page.row(link, command.Help)
	}
	for _, command := range app.Children {
		page.command(command)
	}
	return page.String()
}

func commandName(command *kong.Node) string {
	return strings.TrimPrefix(command.FullPath(), "wardrikd ")
}

func commonFlags() []*kong.Flag {
	return kong.Must(&clientFlags{}, kong.NoDefaultHelp()).Model.Flags
}

// prose takes ~ for the backquote, which a raw string cannot hold.
func (r *reference) prose(text string) { r.WriteString(strings.ReplaceAll(text, "~", "`")) }

func (r *reference) row(cells ...string) {
	for _, cell := range cells {
		r.WriteString("| " + strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(cell) + " ")
	}
	r.WriteString("|\n")
}

func (r *reference) command(command *kong.Node) {
	if command.Hidden {
		return
	}
	fmt.Fprintf(r, "\n%s %s\n\n%s\n", strings.Repeat("#", 2+command.Depth()), commandName(command), command.Help)
	if command.Leaf() {
		usage := []string{command.FullPath()}
		for _, argument := range command.Positional {
			usage = append(usage, strings.ToUpper(strings.NewReplacer("<", "", ">", "").Replace(argument.Summary())))
		}
		fmt.Fprintf(r, "\n```\n%s\n```\n", strings.Join(usage, " "))
	}
	flags := slices.DeleteFunc(slices.Clone(command.Flags), func(f *kong.Flag) bool { return f.Hidden })
	if _, ok := command.Target.Addr().Interface().(clientCommand); ok {
		for _, common := range commonFlags() {
			flags = slices.DeleteFunc(flags, func(f *kong.Flag) bool { return f.Name == common.Name })
		}
		r.WriteString("\nIt takes [the common flags](cli.md#finding-the-cluster).\n")
	}
	r.inputs(command.Positional, flags)
	r.detail(command.Detail)
	for _, child := range command.Children {
		r.command(child)
	}
}

func (r *reference) inputs(arguments []*kong.Positional, flags []*kong.Flag) {
	if len(arguments)+len(flags) == 0 {
		return
	}
	r.WriteString("\n| Argument or flag | Variable | Meaning |\n|---|---|---|\n")
	for _, argument := range arguments {
		r.row("`"+strings.ToUpper(argument.Name)+"`", "", argument.Help)
	}
	for _, f := range flags {
		variable, meaning := "", f.Help
		if len(f.Envs) > 0 && f.Envs[0] != "-" {
			variable = "`" + f.Envs[0] + "`"
		}
		if f.Required {
			meaning += " Required."
		}
		if f.HasDefault {
			meaning += " The default is `" + f.Default + "`."
		}
		r.row("`"+f.String()+"`", variable, meaning)
	}
}

// detail writes a command's longer help, in which indented paragraphs are examples.
func (r *reference) detail(help string) {
	if help == "" {
		return
	}
	for paragraph := range strings.SplitSeq(help, "\n\n") {
		if strings.HasPrefix(paragraph, "  ") || strings.HasPrefix(paragraph, "\t") {
			paragraph = "```sh" + strings.NewReplacer("\n  ", "\n", "\n\t", "\n").Replace("\n"+paragraph) + "\n```"
		}
		fmt.Fprintf(r, "\n%s\n", paragraph)
	}
}
