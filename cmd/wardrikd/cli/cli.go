// Package cli is wardrikd's command line. It is internal: only the commands and their flags are promised.
//
// To add a command, write a struct with a Run method in a new file, and give it
// a field in commands or in its group. One that calls a cluster embeds clientFlags,
// and one that destroys embeds yesFlag. Commands print through the console, which keeps
// other people's text from steering the terminal, and exit.go maps errors to exit codes.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/wardrikd/wardrik/http/client"
)

const description = `A clustered runtime for durable AI agents. To try it:

	wardrikd serve &
	wardrikd agent define hello --model test:echo
	wardrikd chat hello

For a cluster elsewhere, set WARDRIK_URL and WARDRIK_TOKEN.`

type commands struct {
	Serve      serveCommand       `cmd:"" help:"Run a node. With no flags, it is a cluster of one."`
	Status     statusCommand      `cmd:"" help:"Say whether the cluster is well, and what is wrong."`
	Node       nodeCommands       `cmd:"" help:"List, drain and remove nodes."`
	Agent      agentCommands      `cmd:"" help:"Define, ask, inspect and control agents."`
	Template   templateCommands   `cmd:"" help:"Save templates, and roll their versions out and back."`
	Apply      applyCommand       `cmd:"" help:"Make the cluster match a folder of templates and agents."`
	Replay     replayCommand      `cmd:"" help:"Try recorded turns on a draft version or another model, and compare."`
	Usage      usageCommand       `cmd:"" help:"Sum tokens, cost and runs over a range of days."`
	Budgets    budgetsCommand     `cmd:"" help:"Show how much of each shared budget is used."`
	Chat       chatCommand        `cmd:"" help:"Talk with an agent, and decide its approvals."`
	File       fileCommands       `cmd:"" help:"List, put and get the files of an agent's workspace."`
	Memory     memoryCommands     `cmd:"" help:"Search an agent's memory."`
	Approvals  approvalsCommand   `cmd:"" help:"List what waits for a person."`
	Approve    approveCommand     `cmd:"" help:"Let a waiting call run."`
	Deny       denyCommand        `cmd:"" help:"Reject a waiting call."`
	Finish     finishCommand      `cmd:"" help:"Post the result of a deferred call."`
	Model      modelCommands      `cmd:"" help:"Check that a model works."`
	Secret     secretCommands     `cmd:"" help:"Set, list and delete secrets."`
	Slack      slackCommands      `cmd:"" help:"Set up the Slack app, and list its rooms."`
	Settings   settingsCommands   `cmd:"" help:"Read and replace the cluster's Settings."`
	Backup     backupCommands     `cmd:"" help:"Save, verify and restore backups."`
	Storage    storageCommand     `cmd:"" help:"Show what an org stores, and its quotas."`
	Export     exportOwnerCommand `cmd:"" help:"Write all that a person or an org has to an archive."`
	Erase      eraseCommand       `cmd:"" help:"Remove all that a person or an org has, from every disk."`
	Recover    recoverCommand     `cmd:"" help:"Make a stopped node a cluster of one, after the quorum is lost for good."`
	Keygen     keygenCommand      `cmd:"" help:"Print a new value for WARDRIK_KEY."`
	Token      tokenCommands      `cmd:"" help:"Make, list and revoke tokens."`
	Version    versionCommand     `cmd:"" help:"Print the release."`
	Completion completionCommand  `cmd:"" help:"Print the script that completes commands in a shell."`
	Complete   completeCommand    `cmd:"" hidden:"" passthrough:""`
}

// Main carries out the command line of this process, and returns its exit code.
func Main() int {
	unsetEmptyVariables()
	return run(untilSignal(), os.Args[1:], newConsole(os.Stdin, os.Stdout, os.Stderr))
}

// run carries out a command line, and returns its exit code.
func run(ctx context.Context, args []string, term console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	line, err := newParser().Parse(args)
	if err != nil {
		return term.report(exitError{exitUsage, misuse(err)})
	}
	line.BindTo(ctx, (*context.Context)(nil))
	if command, ok := line.Selected().Target.Addr().Interface().(clientCommand); ok {
		return term.report(runClient(line, command.flags(), term))
	}
	return term.report(line.Run(term))
}

func newParser() *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("wardrikd"),
		kong.Description(description),
		kong.DefaultEnvars("WARDRIK"),
		kong.PostBuild(limitVariables),
		kong.ExplicitGroups([]kong.Group{{Key: "cluster", Title: "Finding the cluster:"}}),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120},
	)
}

// misuse points from a mistake in the command line to the help for that command.
func misuse(err error) error {
	mistake, ok := errors.AsType[*kong.ParseError](err)
	if !ok || mistake.Context == nil {
		return err
	}
	command := cmp.Or(mistake.Context.Selected(), mistake.Context.Model.Node).FullPath()
	// The parser's message would repeat the secret.
	if command == "wardrikd secret set" && strings.HasPrefix(err.Error(), "unexpected argument") {
		return errSecretInArguments
	}
	return fmt.Errorf("%w (see `%s --help`)", err, command)
}

func runClient(line *kong.Context, flags *clientFlags, term console) error {
	opts, err := flags.options()
	if err != nil {
		return exitError{exitUsage, err}
	}
	api, err := client.New(opts)
	if err != nil {
		return err
	}
	defer api.Close()
	term.json = flags.JSON
	return flags.explain(cmp.Or(line.Run(term, api, opts), term.out.err), opts)
}

// limitVariables leaves a client command only the variables that find the
// cluster, so that a node's WARDRIK_NAME cannot name a token.
func limitVariables(parser *kong.Kong) error {
	for _, command := range parser.Model.Leaves(false) {
		if _, ok := command.Target.Addr().Interface().(clientCommand); !ok {
			continue
		}
		for _, flag := range command.Flags {
			if flag.Tag.Group != "cluster" {
				flag.Envs, flag.Tag.Envs = nil, nil
			}
		}
	}
	return nil
}

// unsetEmptyVariables makes WARDRIK_EXPECT= mean the default, as it does in a template that is left blank.
func unsetEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "WARDRIK_") {
			_ = os.Unsetenv(name) // it fails only for a name that could not have been set
		}
	}
}

// untilSignal ends at the first SIGINT or SIGTERM. A second one ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "wardrikd: stopped at once by a second signal")
		os.Exit(exitFailed)
	}()
	return ctx
}
