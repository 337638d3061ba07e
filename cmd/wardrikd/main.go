// Command wardrikd runs a Wardrik node, and has the commands that operate one.
//
// The commands are in cli, and what runs a node as a process is in serve. The tests in e2e
// drive the built binary, and dev has the benchmark, the demo and the fault suite.
package main

import (
	"os"

	"github.com/wardrikd/wardrik/cmd/wardrikd/cli"
)

func main() { os.Exit(cli.Main()) }
