package protocol

import (
	"errors"
	"fmt"
	"strings"
)

// ErrorType is the kind of a failure. An operation fails with one of the
// constants below; a run, a model call or a tool call has further ones.
type ErrorType string

// The ways in which an operation fails.
const (
	InvalidRequest ErrorType = "invalid_request"
	Unauthorized   ErrorType = "unauthorized"
	Forbidden      ErrorType = "forbidden"
	NotFound       ErrorType = "not_found"
	Conflict       ErrorType = "conflict"
	RateLimited    ErrorType = "rate_limited"
	Internal       ErrorType = "internal"
	NotSupported   ErrorType = "not_supported"
	Unavailable    ErrorType = "unavailable"
	// UpgradeNeeded refuses a feature that some node is too old for. Trying again is of no use until it is upgraded.
	UpgradeNeeded ErrorType = "upgrade_needed"
	// QuotaExceeded refuses new work for an org that stores more than Settings allows.
	QuotaExceeded ErrorType = "quota_exceeded"
)

// Error is a failure. Its message names the cause and, where there is one, the fix.
type Error struct {
	Type    ErrorType `json:"type" doc:"The kind of failure."`
	Message string    `json:"message" doc:"The cause and, where there is one, the fix."`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error of the given type.
func Errorf(kind ErrorType, format string, args ...any) *Error {
	return &Error{Type: kind, Message: fmt.Sprintf(format, args...)}
}

// TypeOf returns the type of the *Error in err's chain, or "" if there is none.
func TypeOf(err error) ErrorType {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Type
	}
	return ""
}

// Problems collects what is wrong with a document, so that one answer names it all.
type Problems []string

// Addf records a problem with the field at path.
func (p *Problems) Addf(path, format string, args ...any) {
	*p = append(*p, path+": "+fmt.Sprintf(format, args...))
}

// Err returns nil, or one InvalidRequest that lists the problems.
func (p Problems) Err() error {
	const most = 50
	switch {
	case len(p) == 0:
		return nil
	case len(p) > most:
		return Errorf(InvalidRequest, "%s; and %d more", strings.Join(p[:most], "; "), len(p)-most)
	}
	return &Error{Type: InvalidRequest, Message: strings.Join(p, "; ")}
}
