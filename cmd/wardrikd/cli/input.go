package cli

import (
	"context"
	"os"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/cli/document"
)

const standardInput = "standard input"

// readDocument reads a YAML or JSON file or, for "-", standard input.
func readDocument[T any](ctx context.Context, term console, path string) (value T, file *document.Document, err error) {
	if path == "-" {
		text, err := term.readAll(ctx)
		if err != nil {
			return value, nil, err
		}
		return document.Read[T](standardInput, strings.NewReader(text))
	}
	opened, err := os.Open(path)
	if err != nil {
		return value, nil, exitError{exitUsage, err}
	}
	defer opened.Close()
	return document.Read[T](path, opened)
}

func (c console) readAll(ctx context.Context) (string, error) {
	if c.keyboard != nil {
		c.note("Type it, and end with Ctrl-D on a line of its own.")
	}
	return unlessCancelled(ctx, func() (string, error) { return document.ReadText(standardInput, c.in) })
}

// withoutLineEnd drops the one that echo or an editor adds.
func withoutLineEnd(text string) string {
	if text, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(text, "\r")
	}
	return text
}

// yaml prints value as a file that can be edited and given back.
func (c console) yaml(value any) error {
	text, err := document.YAML(value)
	if err == nil {
		_, err = c.out.Write([]byte(safeText(text)))
	}
	return err
}
