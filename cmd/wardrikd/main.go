// Command wardrikd runs a Wardrik node, and has the commands that operate one.
//
// Each command is a struct with a Run method, in a file of its own, and one
// field of commands below. Its flags are also WARDRIK_* variables.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a node. With no flags, it is a cluster of one."`
	Keygen  keygenCommand  `cmd:"" help:"Print a new value for WARDRIK_KEY."`
	Token   tokenCommands  `cmd:"" help:"Make tokens."`
	Version versionCommand `cmd:"" help:"Print the release."`
}

// console is where a command writes: its result to out, and all else to log.
type console struct{ out, log io.Writer }

func main() {
	unsetEmptyVariables()
	parser := kong.Must(&commands{},
		kong.Name("wardrikd"),
		kong.Description("A clustered runtime for durable AI agents."),
		kong.DefaultEnvars("WARDRIK"),
		kong.Bind(console{out: os.Stdout, log: os.Stderr}),
		kong.BindFor(untilSignal()),
	)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		exit(2, err)
	}
	if err := command.Run(); err != nil {
		exit(1, err)
	}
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
		exit(1, "stopped at once by a second signal")
	}()
	return ctx
}

func exit(code int, why any) {
	fmt.Fprintln(os.Stderr, "wardrikd:", why)
	os.Exit(code)
}
