package server

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Shorter values are too common in ordinary text to hide. The second bound is
// for paths and arguments, most of which are not secrets.
const (
	minSecretBytes      = 4
	minMaybeSecretBytes = 12
)

// redactor hides a server's secrets in text that the server had a hand in.
// Once expanded, a secret looks like any other value, so all of them are hidden.
type redactor struct{ *strings.Replacer }

func newRedactor(config protocol.Server) redactor {
	var secrets []string
	add := func(least int, values ...string) {
		for _, value := range values {
			words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t\r\n=", r) })
			for _, secret := range append(words, value, url.QueryEscape(value)) {
				if len(secret) >= least && secret != "true" && secret != "false" {
					secrets = append(secrets, secret)
				}
			}
		}
	}
	add(minSecretBytes, slices.Collect(maps.Values(config.Headers))...)
	add(minSecretBytes, slices.Collect(maps.Values(config.Env))...)
	add(minMaybeSecretBytes, config.Command...)
	if address, err := url.Parse(config.URL); err == nil {
		password, _ := address.User.Password()
		add(minSecretBytes, address.User.Username(), password)
		add(minMaybeSecretBytes, append(strings.Split(address.Path, "/"), address.RawQuery)...)
		for _, values := range address.Query() {
			add(minSecretBytes, values...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// redactedError is an error whose text holds no secret.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }

// Is answers for the cause, which is not handed out.
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }

// redactingHandler hides secrets in the attributes of log records.
type redactingHandler struct {
	slog.Handler
	redactor
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			attr.Value = slog.StringValue(h.Replace(attr.Value.String()))
		}
		clean.AddAttrs(attr)
		return true
	})
	return h.Handler.Handle(ctx, clean)
}
