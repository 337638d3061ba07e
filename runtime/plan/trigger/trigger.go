// Package trigger says when a trigger is due, and what a webhook's delivery
// asks. It does no I/O and reads no clock: storing and firing are the caller's.
//
// It is internal to Wardrik and may change in any release.
package trigger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
)

// What a trigger does when its conversation is busy.
const (
	OverlapSkip   = "skip"
	OverlapQueue  = "queue"
	OverlapSettle = "settle"
)

// What a trigger does about times that it missed.
const (
	MissedRunOnce = "run_once"
	MissedSkip    = "skip"
)

// maxPromptBytes leaves room in a message for a webhook's body.
const maxPromptBytes = protocol.MaxMessageBytes / 2

// WithDefaults returns a copy of t with overlap, missed and verify filled in.
func WithDefaults(t protocol.Trigger) protocol.Trigger {
	if t.Every != "" {
		t.Overlap = cmp.Or(t.Overlap, OverlapSettle)
	}
	t.Overlap = cmp.Or(t.Overlap, OverlapQueue)
	if t.Webhook == nil {
		t.Missed = cmp.Or(t.Missed, MissedRunOnce)
	} else {
		t.Webhook = new(*t.Webhook)
		t.Webhook.Verify = cmp.Or(t.Webhook.Verify, verifyShared)
	}
	return t
}

// Index returns the place of the trigger with that name, or -1.
func Index(triggers []protocol.Trigger, name string) int {
	return slices.IndexFunc(triggers, func(t protocol.Trigger) bool { return t.Name == name })
}

// Find returns the trigger with that name.
func Find(triggers []protocol.Trigger, name string) (protocol.Trigger, bool) {
	if i := Index(triggers, name); i >= 0 {
		return triggers[i], true
	}
	return protocol.Trigger{}, false
}

// Principal is who sends a trigger's messages, and so whose sign-ins its runs use.
func Principal(agent protocol.AgentID, t protocol.Trigger) string {
	return cmp.Or(t.RunAs, agent.Owner())
}

// Seed gives each trigger of each agent a jitter of its own.
func Seed(agent protocol.AgentID, t protocol.Trigger) string { return string(agent) + " " + t.Name }

// CheckAll adds the problems of an agent's triggers, under path.
func CheckAll(triggers []protocol.Trigger, path string, problems *protocol.Problems) {
	if len(triggers) > protocol.MaxTriggers {
		problems.Addf(path, "has %d triggers, and the limit is %d", len(triggers), protocol.MaxTriggers)
		return
	}
	for i, t := range triggers {
		path := fmt.Sprintf("%s[%d]", path, i)
		Check(t, path, problems)
		if t.Name != "" && Index(triggers, t.Name) < i {
			problems.Addf(path+".name", "%.64q is the name of an earlier trigger", t.Name)
		}
	}
}

// Named returns the triggers with a name for each that has none: trigger-1 for the first in the list, and so on.
func Named(triggers []protocol.Trigger) []protocol.Trigger {
	if len(triggers) > protocol.MaxTriggers {
		return triggers
	}
	named := slices.Clone(triggers)
	for i := range named {
		for n := i + 1; named[i].Name == ""; n++ {
			if name := fmt.Sprintf("trigger-%d", n); Index(named, name) < 0 {
				named[i].Name = name
			}
		}
	}
	return named
}

// Check adds every problem of t, under path, which may be empty. Whether its
// secret exists and who may set run_as are for the caller to check.
func Check(t protocol.Trigger, path string, problems *protocol.Problems) {
	f := fields{path, problems}
	if f.name("name", t.Name) && (strings.Contains(t.Name, "/") || t.Name == "." || t.Name == "..") {
		f.addf("name", `must be one segment of a URL: no "/", and not "." or ".."`)
	}
	if strings.TrimSpace(t.Prompt) == "" {
		f.addf("prompt", "is required")
	} else if len(t.Prompt) > maxPromptBytes {
		f.addf("prompt", "is %d bytes long, and the limit is %d", len(t.Prompt), maxPromptBytes)
	}
	if clocks := t.Every != "" || t.At != ""; clocks == (t.Webhook != nil) || t.Every != "" && t.At != "" {
		problems.Addf(cmp.Or(path, "trigger"), "needs exactly one of every, at and webhook")
	}
	compileSchedule(t, f)
	f.oneOf("overlap", t.Overlap, OverlapSkip, OverlapQueue, OverlapSettle)
	f.oneOf("missed", t.Missed, MissedRunOnce, MissedSkip)
	if t.AskIn != "" && f.name("ask_in", t.AskIn) {
		if err := checkTemplate(t.AskIn, t.Webhook != nil); err != nil {
			f.addf("ask_in", "%v", err)
		}
	}
	if t.RunAs != "" {
		f.name("run_as", t.RunAs)
	}
	if t.Webhook != nil {
		checkWebhook(*t.Webhook, f)
	}
}

func checkWebhook(w protocol.Webhook, f fields) {
	if _, ok := settings.SecretName(w.Secret); !ok {
		f.addf("webhook.secret", "must be a reference such as ${NAME}; store the value with PUT /v1/secrets/NAME")
	}
	f.oneOf("webhook.verify", w.Verify, slices.Sorted(maps.Keys(schemes))...)
	for i, event := range w.Events {
		if !kindSyntax.MatchString(strings.ReplaceAll(event, "*", "x")) {
			f.addf(fmt.Sprintf("webhook.events[%d]", i),
				"must be a kind of event, such as issues, issues.opened or charge.*")
		}
	}
}

// fields records problems with the fields under a path.
type fields struct {
	path     string
	problems *protocol.Problems
}

func (f fields) pathOf(field string) string { return strings.TrimPrefix(f.path+"."+field, ".") }

func (f fields) addf(field, format string, args ...any) {
	f.problems.Addf(f.pathOf(field), format, args...)
}

func (f fields) name(field, name string) (ok bool) {
	err := protocol.ValidateName(f.pathOf(field), name)
	if err != nil {
		*f.problems = append(*f.problems, err.Error())
	}
	return err == nil
}

func (f fields) oneOf(field, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		f.addf(field, "must be one of %s, not %.64q", strings.Join(choices, ", "), value)
	}
}
