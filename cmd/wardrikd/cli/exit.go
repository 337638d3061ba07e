package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// The exit codes, which docs/reference/cli.md promises to scripts.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitNotFound    = 5
	exitUnwell      = 6
	exitWaiting     = 7
	exitDiffers     = 8
	exitInterrupted = 130
)

// exitError is a failure with an exit code of its own.
type exitError struct {
	code int
	error
}

func failure(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if own, ok := errors.AsType[exitError](err); ok {
		return own.code
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	switch protocol.TypeOf(err) {
	case protocol.InvalidRequest:
		return exitUsage
	case protocol.Unavailable, protocol.RateLimited:
		return exitUnavailable
	case protocol.Unauthorized, protocol.Forbidden:
		return exitDenied
	case protocol.NotFound:
		return exitNotFound
	}
	return exitFailed
}

// report prints a line for err, or for each error that it joins, and returns the exit code.
func (c console) report(err error) int {
	if err == nil {
		return 0
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if ok && errors.Join(joined.Unwrap()...).Error() == err.Error() { // and not a sentence that wraps several
		for _, one := range joined.Unwrap() {
			c.report(one)
		}
	} else {
		c.note("wardrikd: %s", strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1))
	}
	return exitCode(err)
}
