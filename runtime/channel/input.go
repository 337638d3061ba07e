package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// settingsWord, alone after a mention, asks for the room's picker.
const settingsWord = "settings"

// act is an input, with the person who made it.
type act struct {
	*link
	Input
	person string
}

// refuse ends an act, and has its person told why in private.
func refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.Forbidden, format, args...)
}

// lasting returns the refusal in err that no retry would change, or nil.
func lasting(err error) *protocol.Error {
	kinds := []protocol.ErrorType{
		protocol.Forbidden, protocol.InvalidRequest, protocol.NotFound, protocol.Conflict, protocol.QuotaExceeded,
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && slices.Contains(kinds, refusal.Type) {
		return refusal
	}
	return nil
}

// takeInput may run twice for one input, so all that it changes must bear that.
func (l *link) takeInput(ctx context.Context, key string) error {
	if err := l.Node.QuietBarrier(ctx); err != nil {
		return err
	}
	a, r := &act{link: l}, l.reader()
	if r.Load(key, &a.Input) == 0 {
		return r.Err()
	}
	if r.Err() != nil || wall.Now().Sub(a.Received) > inputLife {
		l.Log.Error("gave up on a channel's input", "channel", l.name, "room", a.Room, "error", r.Err())
		return nil
	}
	if l.broken != nil {
		return l.broken
	}
	err := a.carryOut(ctx)
	if refusal := lasting(err); refusal != nil {
		err = a.tell(ctx, Post{Text: refusal.Message})
	}
	return l.unlessRefused(err)
}

// unlessRefused gives up on what the service will never do.
func (l *link) unlessRefused(err error) error {
	if errors.Is(err, ErrRefused) {
		l.Log.Warn("a channel refused a call", "channel", l.name, "error", err)
		return nil
	}
	return err
}

func (a *act) tell(ctx context.Context, post Post) error {
	if a.User == "" {
		return nil
	}
	at := a.Place
	// Nobody sees a whisper in a thread that has no replies.
	if at.Thread == a.ID {
		at.Thread = ""
	}
	return a.service.Whisper(ctx, at, a.User, post)
}

func (a *act) carryOut(ctx context.Context) (err error) {
	if a.Kind == Left {
		return a.unbind(ctx)
	}
	if a.Kind == Joined && a.User == "" {
		return nil
	}
	if a.person, err = a.identify(ctx, a.User); err != nil {
		return err
	}
	if a.person == "" && a.Kind == Message && !a.Mention && !a.Direct && a.Thread == a.ID {
		return nil // in a room that answers everything, they were not talking to the agent
	}
	if a.person == "" {
		return refuse("No agent can act for you, because I do not know who you are. "+
			"Ask whoever runs Wardrik to add your user ID, %s, to the channel's members.", a.User)
	}
	switch a.Kind {
	case Message:
		return a.send(ctx)
	case Joined:
		_, _, err := a.settleRoom(ctx)
		return err
	case BindMentions, BindEverything, Unbind:
		return a.pick(ctx)
	case Approve, Deny, SignIn, Stop, RateUp, RateDown:
		return a.click(ctx)
	}
	return nil
}

// identify returns the principal of a user, or "" if they map to nobody.
func (l *link) identify(ctx context.Context, user string) (string, error) {
	if principal, listed := l.config.Members[user]; listed {
		return principal, nil
	}
	person, err := l.service.Person(ctx, user)
	if err != nil || person.Guest || person.Inactive || person.Workspace != l.self().Workspace {
		return "", l.unlessRefused(err)
	}
	name, domain, _ := strings.Cut(strings.ToLower(person.Email), "@")
	for listed, org := range l.config.Domains {
		if principal := org + "/@" + name; strings.EqualFold(listed, domain) && access.IsPerson(principal) {
			return principal, nil
		}
	}
	return "", nil
}

// reaches reports whether the person may use an agent: their own, their org's, or the deployment's.
func (a *act) reaches(agent protocol.AgentID) bool {
	owners := []string{a.person, protocol.AgentID(a.person).Org(), protocol.Deployment}
	return slices.Contains(owners, agent.Owner()) && access.Permits(a.config.Resources, agent)
}

// as returns the operations of a person on some agents.
func (l *link) as(person string, agents ...protocol.AgentID) *api.Scope {
	grant := access.Grant{Principal: person, Roles: []protocol.Role{protocol.Messenger, protocol.Approver}}
	for _, agent := range agents {
		grant.Resources = append(grant.Resources, agent.Resource())
	}
	return l.API.Through(string(l.name), grant)
}

func (a *act) send(ctx context.Context) error {
	if !a.Direct && a.Mention && strings.EqualFold(strings.TrimSpace(a.Text), settingsWord) {
		return a.offerPicker(ctx, a.onOffer())
	}
	find := a.roomAgent
	if a.Direct {
		find = a.directAgent
	}
	agent, found, err := find(ctx)
	if err != nil || !found {
		return err
	}
	if !a.reaches(agent.ID) {
		return refuse("%s cannot use the agent that answers here.", a.person)
	}
	text, err := a.service.Readable(ctx, a.Text)
	if err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" && len(a.Files) == 0 {
		return refuse("Write your question after the mention.")
	}
	c := a.conversation(agent, a.Place)
	if err := a.openThread(ctx, c); err != nil {
		return err
	}
	return a.ask(ctx, c.Target(), text)
}

// directAgent makes the person's own agent, if the channel has a template and this is their first message.
func (a *act) directAgent(ctx context.Context) (agent rows.Agent, found bool, err error) {
	direct := a.config.Direct
	if direct == nil {
		return agent, false, refuse("No agent answers direct messages here. Mention me in a room.")
	}
	id := direct.Agent
	if id == "" {
		id = protocol.AgentID(a.person + "/" + protocol.AgentID(direct.Template).Name())
	}
	agent, created := a.reader().Agent(id)
	if created == 0 && direct.Agent == "" && a.reaches(id) {
		definer := a.API.As(access.Grant{
			Principal: a.person, Roles: []protocol.Role{protocol.Definer, protocol.Reader, protocol.Messenger},
			Resources: []string{a.person + "/*", id.Org() + "/agent/*", direct.Template.Resource()},
		})
		const absent = "0" // the version of a definition that there is not
		_, err := definer.DefineIf(ctx, id, protocol.Definition{Template: direct.Template}, absent)
		if err != nil && protocol.TypeOf(err) != protocol.Conflict {
			return agent, false, err
		}
		if err := a.Node.QuietBarrier(ctx); err != nil {
			return agent, false, err
		}
		agent, created = a.reader().Agent(id)
	}
	if created == 0 {
		return agent, false, refuse("The agent that should answer you, %s, is not available here.", id)
	}
	return agent, true, nil
}

// openThread comes before the first message, so that no step of its run goes unshown.
func (a *act) openThread(ctx context.Context, c rows.Conversation) error {
	return a.commit(ctx, func(tx *rows.Tx) error {
		if tx.Get(c.Thread()).Revision != 0 || !tx.Exists(c.Agent) {
			return nil
		}
		if refusal := tx.Head(c).RefusesDeliveries(); refusal != nil {
			return refusal
		}
		now := eventlog.End(a.Node.Store().Applied()).Encode()
		tx.Save(c.Thread(), rows.Thread{Channel: a.name, Room: a.Room, ID: a.Thread, Cursor: now})
		return nil
	})
}

// messageID makes a second sending a repeat, and says whom to show the answer's stream and sign-in links to.
func (a *act) messageID() string { return a.config.Type + "_" + a.ID + "_" + a.User }

// userOf reads a messageID. Any caller can choose an ID, so it proves nothing.
func userOf(messageID string) string {
	if fields := strings.Split(messageID, "_"); len(fields) == 3 {
		return fields[2]
	}
	return ""
}

// ask sends the message. A file that cannot go with it is named in its place, so that the model can say so.
func (a *act) ask(ctx context.Context, target protocol.Target, text string) error {
	var parts []protocol.Part
	say := func(text string) { parts = append(parts, protocol.Part{Type: protocol.TextPart, Content: text}) }
	leaveOut := func(name string, why error) { say(fmt.Sprintf("\n[The file %q was not attached: %v]", name, why)) }
	if text != "" {
		say(text)
	}
	room := protocol.MaxAttachmentBytes
	for _, file := range a.Files {
		data, err := a.service.Download(ctx, file, room)
		switch {
		case errors.Is(err, ErrRefused):
			leaveOut(file.Name, err)
		case err != nil:
			return err
		default:
			room -= len(data)
			parts = append(parts, protocol.Attach(file.Name, file.MIMEType, data))
		}
	}
	for {
		_, err := a.as(a.person, target.Agent).Ask(ctx, target, protocol.Ask{ID: a.messageID(), Parts: parts})
		if protocol.TypeOf(err) == protocol.Conflict {
			return nil // an earlier try sent it, before a name or a file changed
		}
		bad := faultyAttachment(parts, err)
		if bad < 0 {
			return err
		}
		leaveOut(parts[bad].Name, err)
		parts = slices.Delete(parts, bad, bad+1)
	}
}

// faultyAttachment returns the place of the attachment that Ask refused, or -1.
func faultyAttachment(parts []protocol.Part, err error) int {
	if protocol.TypeOf(err) != protocol.InvalidRequest {
		return -1
	}
	for i, part := range parts {
		if part.Type == protocol.BlobPart && strings.Contains(err.Error(), fmt.Sprintf("parts[%d]", i)) {
			return i
		}
	}
	return -1
}
