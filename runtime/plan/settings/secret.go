package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

const secretNameSyntax = `[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}`

var (
	secretName = regexp.MustCompile(`^` + secretNameSyntax + `$`)
	reference  = regexp.MustCompile(`\$\{` + secretNameSyntax + `\}`)
)

// ValidSecretName reports whether name is 1 to 128 letters, digits, "_", "." and
// "-", and starts with neither of the last two.
func ValidSecretName(name string) bool { return secretName.MatchString(name) }

// SecretName returns the NAME of a reference that is "${NAME}" and nothing else.
func SecretName(reference string) (name string, ok bool) {
	name, opened := strings.CutPrefix(reference, "${")
	name, closed := strings.CutSuffix(name, "}")
	if !opened || !closed || !ValidSecretName(name) {
		return "", false
	}
	return name, true
}

// Expand replaces each ${NAME} in text. What lookup returns is not searched
// again, so one secret cannot draw in another.
func Expand(text string, lookup func(name string) (string, error)) (string, error) {
	var out strings.Builder
	done := 0
	for _, at := range reference.FindAllStringIndex(text, -1) {
		name, _ := SecretName(text[at[0]:at[1]])
		value, err := lookup(name)
		if err != nil {
			return "", fmt.Errorf("${%s}: %w", name, err)
		}
		out.WriteString(text[done:at[0]])
		out.WriteString(value)
		done = at[1]
	}
	return out.String() + text[done:], nil
}

// ExpandServer returns a copy of s with the secrets in its URL, headers and
// environment. Its command stays as it is, since any process can read that.
func ExpandServer(s protocol.Server, lookup func(name string) (string, error)) (protocol.Server, error) {
	var err error
	if s.URL, err = Expand(s.URL, lookup); err != nil {
		return protocol.Server{}, fmt.Errorf("url: %w", err)
	}
	if s.Headers, err = expandValues(s.Headers, lookup); err != nil {
		return protocol.Server{}, fmt.Errorf("headers.%w", err)
	}
	if s.Env, err = expandValues(s.Env, lookup); err != nil {
		return protocol.Server{}, fmt.Errorf("env.%w", err)
	}
	s.Command, s.Resources = slices.Clone(s.Command), slices.Clone(s.Resources)
	return s, nil
}

// ExpandEndpoint returns a copy of e with the secrets in its key and headers.
func ExpandEndpoint(e protocol.Endpoint, lookup func(name string) (string, error)) (protocol.Endpoint, error) {
	var err error
	if e.Key, err = Expand(e.Key, lookup); err != nil {
		return protocol.Endpoint{}, err
	}
	if e.Headers, err = expandValues(e.Headers, lookup); err != nil {
		return protocol.Endpoint{}, fmt.Errorf("headers.%w", err)
	}
	return e, nil
}

func expandValues(values map[string]string, lookup func(name string) (string, error)) (_ map[string]string, err error) {
	expanded := maps.Clone(values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if expanded[key], err = Expand(values[key], lookup); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return expanded, nil
}
