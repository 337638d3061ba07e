// Command wardrikd runs a Wardrik node, and has the commands that operate one.
//
// Each command is a struct with a Run method, in a file of its own, and one
// field of commands below. One that calls a cluster embeds clientFlags, and one
// that destroys embeds yesFlag. Commands print through the console, which keeps
// other people's text from steering the terminal, and exit.go maps errors to exit codes.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/wardrikd/wardrik/http/client"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a node. With no flags, it is a cluster of one."`
	Status  statusCommand  `cmd:"" help:"Say whether the cluster is well, and what is wrong."`
	Keygen  keygenCommand  `cmd:"" help:"Print a new value for WARDRIK_KEY."`
	Token   tokenCommands  `cmd:"" help:"Make tokens."`
	Version versionCommand `cmd:"" help:"Print the release."`
}

func main() {
	unsetEmptyVariables()
	os.Exit(run(untilSignal(), os.Args[1:], newConsole(os.Stdin, os.Stdout, os.Stderr)))
}

// run carries out a command line, and returns its exit code.
func run(ctx context.Context, args []string, term console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := kong.Must(&commands{},
		kong.Name("wardrikd"),
		kong.Description("A clustered runtime for durable AI agents."),
		kong.DefaultEnvars("WARDRIK"),
		kong.PostBuild(limitVariables),
		kong.ExplicitGroups([]kong.Group{{Key: "cluster", Title: "Finding the cluster:"}}),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120},
	)
	line, err := parser.Parse(args)
	if err != nil {
		return term.report(exitError{exitUsage, err})
	}
	line.BindTo(ctx, (*context.Context)(nil))
	if command, ok := line.Selected().Target.Addr().Interface().(clientCommand); ok {
		return term.report(runClient(line, command.flags(), term))
	}
	return term.report(line.Run(term))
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
