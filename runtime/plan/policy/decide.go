package policy

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
)

// Call is what a policy knows of a tool call.
type Call struct {
	Name      string // the real name, source/tool
	Arguments json.RawMessage
	Changes   bool // it is a worker's or server's tool without readOnlyHint
	Outside   bool // the conversation holds outside content
	Final     bool // nobody will be asked about it, so a deny that may apply does
}

// Effect is what happens to a call. A greater one is stricter.
type Effect int

// The effects, from the most lenient.
const (
	Allow Effect = iota
	Ask
	Deny
)

func (e Effect) String() string { return [...]string{"allow", "ask", "deny"}[e] }

// LabelOutside marks a call that asks because of outside content.
const LabelOutside = "outside"

// Decision is an effect and, unless that is Allow, the reason for it.
type Decision struct {
	Effect  Effect
	Message string // the rule's own, or a sentence that says why
	Labels  []string
}

// verdict is one layer's answer, with a rule's own words kept apart from ours.
type verdict struct {
	effect   Effect
	own, why string
	outside  bool
}

// Decide returns the strictest of the policies' answers.
func (s *Stack) Decide(call Call) Decision {
	args := newArguments(call.Arguments)
	var strictest verdict
	for _, l := range s.layers {
		switch v := l.decide(call, args); {
		case v.effect > strictest.effect:
			strictest = v
		case v.effect == strictest.effect:
			strictest.own = cmp.Or(strictest.own, v.own)
			strictest.outside = strictest.outside || v.outside
		}
	}
	d := Decision{Effect: strictest.effect, Message: cmp.Or(strictest.own, strictest.why)}
	if strictest.outside {
		d.Labels = []string{LabelOutside}
	}
	return d
}

// Denies reports whether a deny rule or default: deny refuses the call. Those
// mean the same in every place of a stack, so it suits one of imposed policies alone.
func (s *Stack) Denies(call Call) (Decision, bool) {
	if d := s.Decide(call); d.Effect == Deny {
		return d, true
	}
	return Decision{}, false
}

func (l layer) decide(call Call, args *value) verdict {
	denying, denied := l.deny.match(call.Name, args)
	if denied == yes {
		why := fmt.Sprintf("The policy denies %s.", denying.about(call))
		return verdict{effect: Deny, own: denying.Message, why: why}
	}
	if denied == unknown && call.Final {
		return verdict{effect: Deny, why: denying.doubt(call)}
	}
	switch asking, asked := l.ask.match(call.Name, args); asked {
	case yes:
		why := fmt.Sprintf("The policy asks before %s.", asking.about(call))
		return verdict{effect: Ask, own: asking.Message, why: why}
	case unknown:
		return verdict{effect: Ask, own: asking.Message, why: asking.doubt(call)}
	}
	v := l.unopposed(call, args)
	// A deny that may apply must not soften default: deny.
	if denied == unknown && v.effect != Deny {
		return verdict{effect: Ask, why: denying.doubt(call), outside: v.outside}
	}
	return v
}

// unopposed decides a call as if there were no ask or deny rules.
func (l layer) unopposed(call Call, args *value) verdict {
	if _, allowed := l.allow.match(call.Name, args); allowed != yes {
		switch {
		case l.fallback == Deny:
			return verdict{effect: Deny, why: fmt.Sprintf(
				"The policy denies whatever it does not allow, and no rule allows this call of %s.", call.Name)}
		case l.fallback == Ask:
			return verdict{effect: Ask, why: fmt.Sprintf(
				"The policy asks before whatever it does not allow, and no rule allows this call of %s.", call.Name)}
		case l.guardsChanges && call.Changes:
			return verdict{effect: Ask, why: fmt.Sprintf(
				"%s may change things, and no rule allows this call.", call.Name)}
		}
	}
	if l.guardsOutside && call.Changes && call.Outside {
		if _, exempt := l.afterOutside.match(call.Name, args); exempt != yes {
			return verdict{effect: Ask, outside: true, why: fmt.Sprintf(
				"%s may change things, and the conversation holds outside content.", call.Name)}
		}
	}
	return verdict{}
}

type rule struct {
	protocol.Rule
	pattern pattern
}

// about names the call, and the rule too where that says more.
func (r rule) about(call Call) string {
	if r.Pattern == call.Name {
		return call.Name
	}
	return fmt.Sprintf("this call of %s, by the rule %s", call.Name, r.Pattern)
}

func (r rule) doubt(call Call) string {
	return fmt.Sprintf("The rule %s may apply to this call of %s: an argument is missing or cannot be compared.",
		r.Pattern, call.Name)
}

type rules []rule

// match returns the best answer among the rules, and a rule that gave it: the
// first with a message, if any has one.
func (rs rules) match(name string, args *value) (best rule, answer truth) {
	for _, r := range rs {
		t := r.pattern.match(name, args)
		if t > answer || t == answer && t != no && best.Message == "" && r.Message != "" {
			best, answer = r, t
		}
	}
	return best, answer
}
