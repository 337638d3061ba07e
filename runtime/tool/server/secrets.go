package server

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

var credentialName = regexp.MustCompile(`(?i)(authorization|cookie|key|token|secret|password)$`)

// credentials returns the stored secrets that a server is given, and the values whose names say that they are secret.
// Unlike an error, a result keeps every other value: a path or a region there is what the model asked for.
func credentials(config protocol.Server, stored []string) []string {
	found := slices.Clone(stored)
	add := func(name, value string) {
		if words := strings.Fields(value); len(words) > 0 && credentialName.MatchString(name) {
			found = append(found, words[len(words)-1]) // after a scheme, such as Bearer
		}
	}
	for _, values := range []map[string]string{config.Headers, config.Env} {
		for name, value := range values {
			add(name, value)
		}
	}
	if address, err := url.Parse(config.URL); err == nil {
		password, _ := address.User.Password()
		add("password", password)
		for name, values := range address.Query() {
			add(name, values[0])
		}
	}
	return found
}
