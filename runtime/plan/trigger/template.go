package trigger

import (
	"errors"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

var placeholder = regexp.MustCompile(`\{[^\s{}.]+(\.[^\s{}.]+)*\}`)

func checkTemplate(askIn string, webhook bool) error {
	switch rest := placeholder.ReplaceAllString(askIn, "x"); {
	case strings.ContainsAny(rest, "{}"):
		return errors.New("has a brace that is not part of a field such as {issue.number}")
	case rest != askIn && !webhook:
		return errors.New("names a field, which only a webhook has")
	}
	return nil
}

// fillTemplate names the conversation for an event. A missing field is an
// error, since any stand-in would mix unrelated events in one conversation.
func fillTemplate(askIn string, e event) (string, error) {
	if askIn == "" {
		return "", nil
	}
	var problems protocol.Problems
	name := placeholder.ReplaceAllStringFunc(askIn, func(match string) string {
		path := match[1 : len(match)-1]
		value := e.field(path)
		if value == "" {
			problems.Addf("ask_in",
				"the body has no text or number at %s; list only events that have it in webhook.events", path)
		}
		return value[:min(len(value), protocol.MaxIDBytes+1)]
	})
	if err := problems.Err(); err != nil {
		return "", err
	}
	if len(name) > protocol.MaxIDBytes {
		return "", protocol.Errorf(protocol.InvalidRequest,
			"ask_in: the body's fields make it longer than %d bytes", protocol.MaxIDBytes)
	}
	return name, protocol.ValidateName("ask_in", name)
}
