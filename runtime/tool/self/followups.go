package self

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// The limits on follow-ups. Conversations that schedule at the same moment can each pass the agent's by one.
const (
	maxPerConversation = 20
	maxPerAgent        = 10_000
	maxPromptBytes     = 4 << 10
)

var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// request is all that a model can say of a trigger. It has no webhook, no run_as and no other conversation.
type request struct {
	Name     string `json:"name"`
	Prompt   string `json:"prompt"`
	At       string `json:"at,omitempty"`
	Every    string `json:"every,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	Overlap  string `json:"overlap,omitempty"`
	Missed   string `json:"missed,omitempty"`
}

// shown is a follow-up as the model sees it.
type shown struct {
	request
	Next time.Time `json:"next,omitzero"`
}

func show(c rows.Conversation, t protocol.Trigger, next time.Time) shown {
	return shown{Next: next, request: request{
		Name: strings.TrimPrefix(t.Name, c.FollowUpPrefix()), Prompt: t.Prompt, At: t.At, Every: t.Every,
		Timezone: t.Timezone, Overlap: t.Overlap, Missed: t.Missed,
	}}
}

// change carries out one of the tools that write. It writes nothing if it fails.
func change(step source.Step, call source.Call, toolName string) (shown, error) {
	var asked request
	if err := json.Unmarshal(call.Arguments, &asked); err != nil {
		return shown{}, err
	}
	if toolName == schedule {
		asked.Name = cmp.Or(asked.Name, call.ID)
	}
	if !nameSyntax.MatchString(asked.Name) {
		return shown{}, errors.New("name: must be 1 to 64 letters, digits, - or _")
	}
	c := call.Conversation
	name := c.FollowUpPrefix() + asked.Name
	exists := step.Tx.Get(c.Agent.FollowUp(name)).Revision != 0
	switch {
	case toolName == triggerRemove && exists:
		removed, _ := step.Tx.TakeFollowUp(c.Agent, name)
		return show(c, removed.Trigger, time.Time{}), nil
	case toolName == triggerRemove:
		return shown{}, fmt.Errorf("name: this conversation has no follow-up %q; %s lists them", asked.Name, read)
	case step.CallersOnly:
		return shown{}, errors.New("this conversation cannot have follow-ups, because a chatter began it")
	case toolName == schedule && exists:
		return shown{}, fmt.Errorf("name: there is a follow-up %q already; %s replaces it", asked.Name, triggerSet)
	case step.LowOnDisk:
		return shown{}, errors.New("the cluster is low on disk space")
	case !exists && count(step.Tx, c.Agent.FollowUp(c.FollowUpPrefix())) >= maxPerConversation:
		return shown{}, fmt.Errorf("this conversation has %d follow-ups, which is the limit", maxPerConversation)
	case !exists && count(step.Tx, c.Agent.FollowUp("")) >= maxPerAgent:
		return shown{}, fmt.Errorf("this agent has %d follow-ups, which is the limit", maxPerAgent)
	}
	return set(step, c, name, asked)
}

func set(step source.Step, c rows.Conversation, name string, asked request) (shown, error) {
	t := protocol.Trigger{
		Name: name, Prompt: asked.Prompt, At: asked.At, Every: asked.Every, Timezone: asked.Timezone,
		Overlap: asked.Overlap, Missed: asked.Missed,
	}
	if t.Every != "" { // by default it would cancel a turn that waits for a person
		t.Overlap = cmp.Or(t.Overlap, trigger.OverlapSkip)
	}
	if (t.At == "") == (t.Every == "") {
		return shown{}, errors.New("give exactly one of at and every")
	}
	var problems protocol.Problems
	trigger.Check(t, "", &problems)
	if len(t.Prompt) > maxPromptBytes {
		problems.Addf("prompt", "is %d bytes long, and the limit is %d", len(t.Prompt), maxPromptBytes)
	}
	times, err := trigger.NewSchedule(t)
	if err := cmp.Or(problems.Err(), err); err != nil {
		return shown{}, err
	}
	due := times.First(step.Now)
	if !due.After(step.Now) {
		return shown{}, fmt.Errorf("that gives no time in the future; it is now %s", step.Now.Format(time.RFC3339))
	}

	t.AskIn = c.Name
	step.Tx.TakeFollowUp(c.Agent, name)
	step.Tx.Save(c.Agent.FollowUp(name), rows.FollowUp{Trigger: t, Sender: step.Sender})
	step.Tx.SetClock(c, name, due, due, step.Now)
	return show(c, t, due), nil
}

func count(tx *rows.Tx, prefix string) (found int) {
	tx.Scan(fsm.Prefix(prefix), func(string, fsm.Row) bool {
		found++
		return true
	})
	return found
}
