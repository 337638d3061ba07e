package channel

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// button is about a run or an interrupt of a conversation. The click's thread says which conversation.
func button(kind Kind, label string, c rows.Conversation, subject string) Control {
	return Control{Kind: kind, Label: label, Value: string(c.Agent.ID) + "\n" + subject}
}

// click trusts nothing in a button's value: it must name a thread of this channel, and something that waits there.
func (a *act) click(ctx context.Context) error {
	id, subject, _ := strings.Cut(a.Value, "\n")
	r := a.reader()
	agent, _ := r.Agent(protocol.AgentID(id))
	c := a.conversation(agent, a.Place)
	var thread rows.Thread
	r.Load(c.Thread(), &thread)
	head := r.FullHead(c)
	switch {
	case r.Err() != nil:
		return r.Err()
	case thread.Channel != a.name:
		return refuse("That came too late: this conversation is gone.")
	case !a.reaches(agent.ID):
		return refuse("%s cannot use the agent that answers here.", a.person)
	case a.Kind == Approve || a.Kind == Deny || a.Kind == SignIn:
		return a.decide(ctx, c, head, subject)
	case a.Kind != Stop:
		return a.rate(ctx, c, subject)
	case head.Run == nil || head.Run.ID != subject:
		return refuse("That came too late: the run has ended.")
	}
	return a.as(a.person, agent.ID).Cancel(ctx, c.Target(), false)
}

func (a *act) rate(ctx context.Context, c rows.Conversation, run string) error {
	if err := protocol.ValidateName("run", run); err != nil {
		return err
	}
	rating := map[Kind]string{RateUp: "positive", RateDown: "negative"}[a.Kind]
	err := a.record(ctx, c.Target(), rows.Change{
		Key: c.Rating(run, a.person), Value: []byte(strconv.Quote(rating)), Type: protocol.EventRunRated,
		Data: protocol.EventData{
			Run: &protocol.RunRef{ID: run, MessageIDs: []string{}}, Rating: rating,
			RatedBy: &protocol.Ref{ID: a.person},
		},
	})
	if err != nil {
		return err
	}
	return a.tell(ctx, Post{Text: "Your rating is recorded as " + rating + "."})
}

func (a *act) decide(ctx context.Context, c rows.Conversation, head rows.Head, id string) error {
	tooLate := refuse("That came too late: it no longer waits for a decision.")
	waiting := head.Interrupts()
	i := slices.IndexFunc(waiting, func(interrupt protocol.Interrupt) bool { return interrupt.ID == id })
	if i < 0 {
		return tooLate
	}
	interrupt := waiting[i]
	if a.Kind == SignIn {
		return a.sendLink(ctx, c, interrupt)
	}
	asker := askerOf(a.reader(), c, interrupt)
	if err := a.mayDecide(asker, head.Run.Sender, interrupt); err != nil {
		return err
	}
	decide := a.as(a.person, c.Agent.ID, asker.Agent.ID).Deny
	if a.Kind == Approve {
		decide = a.as(a.person, c.Agent.ID, asker.Agent.ID).Approve
	}
	_, err := decide(ctx, c.Target(), id, a.Text)
	if protocol.TypeOf(err) == protocol.Conflict {
		return tooLate
	}
	return err
}

// askerOf is the conversation in which an interrupt of c is decided: c itself, or a subagent's.
func askerOf(r *rows.Reader, c rows.Conversation, interrupt protocol.Interrupt) rows.Conversation {
	if interrupt.Agent == "" {
		return c
	}
	agent, _ := r.Agent(interrupt.Agent)
	return agent.Conversation(interrupt.Conversation)
}

func (a *act) mayDecide(asker rows.Conversation, sender string, interrupt protocol.Interrupt) error {
	asked, named := a.person == sender, access.MatchAny(a.config.Approvers, a.person)
	switch {
	case !access.Permits(a.config.Resources, asker.Agent.ID):
		return refuse("%s asks this, and cannot be reached from here. Decide it in the dashboard.", asker.Agent.ID)
	case a.Kind == Approve && !fitsCard(interrupt):
		return refuse("The arguments are too long to show here. Approve it in the dashboard.")
	case asked && interrupt.Reason == protocol.NeedsSignIn:
		return nil
	case named && asked && a.Kind == Approve:
		return refuse("You asked for this, so another approver must approve it.")
	case named:
		return nil
	case len(a.config.Approvers) > 0:
		return refuse("Only the channel's approvers can decide this.")
	case !asked:
		return refuse("Only the person who asked can decide this.")
	}
	r := a.reader()
	imposed := a.isImposed(r, asker, interrupt)
	if imposed && r.Err() == nil {
		return refuse("This is a budget, or a rule of the deployment's, so an approver must decide it.")
	}
	return r.Err()
}

// isImposed reports whether an interrupt is about a budget, or a call that an imposed policy does not just allow.
func (l *link) isImposed(r *rows.Reader, c rows.Conversation, interrupt protocol.Interrupt) bool {
	if interrupt.Reason == protocol.ModelApproval {
		run := r.Head(c).Run
		return run == nil || run.Gate == nil || run.Gate.Budget != ""
	}
	var pin rows.Pin
	r.Load(c.Pin(), &pin)
	// A pin has the agent's own policy first, and then those that were imposed when the run began.
	imposed := slices.Concat(pin.Policies[min(1, len(pin.Policies)):],
		settings.Imposed(l.Settings.Read(r).Settings, c.Agent.ID))
	guardsOutside := func(p protocol.Policy) bool { return p.AllowAfter != nil }
	if slices.Contains(interrupt.Labels, policy.LabelOutside) && slices.ContainsFunc(imposed, guardsOutside) {
		return true
	}
	stack, err := policy.Compile(append([]protocol.Policy{{}}, imposed...)...)
	return err != nil ||
		stack.Decide(policy.Call{Name: interrupt.Name, Arguments: interrupt.Arguments}).Effect != policy.Allow
}

// sendLink relies on Authorization, which gives the link to nobody but the person whose sign-in it is.
func (a *act) sendLink(ctx context.Context, c rows.Conversation, interrupt protocol.Interrupt) error {
	asker := askerOf(a.reader(), c, interrupt)
	link, err := a.as(a.person, c.Agent.ID, asker.Agent.ID).Authorization(ctx, c.Target(), interrupt.ID)
	if err != nil {
		return err
	}
	post := Post{Markdown: "[Sign in](" + link.URL + ") to let the agent go on. Do not share this link."}
	if link.Code != "" {
		post.Text = "Enter the code " + link.Code + " there."
	}
	return a.tell(ctx, post)
}
