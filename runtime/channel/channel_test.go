package channel_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/channel/slack/slacktest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func with(event, fields object) object {
	event = maps.Clone(event)
	maps.Copy(event, fields)
	return slacktest.Event(event)
}

func TestMessagesIn(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("a mention is one readable message from its person", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		event := w.message(maria, "", atBot+"ask <@UJON> in <#CSALES> if 1 &lt; 2, see <https://a.test/?a&amp;b|this>")
		for _, kind := range []string{"message", "app_mention", "message"} {
			w.deliver(with(event, object{"type": kind}))
		}
		thread := w.enter(event["ts"].(string))
		const readable = "ask @jon in #sales if 1 < 2, see this (https://a.test/?a&b)"
		w.Equal("the thread", w.transcript(room, thread), readable)
		w.Equal("the sender", w.Logged(protocol.EventMessageCreated)[0].Sender.ID, w.Org+"/@maria")
		w.Equal("the rooms", w.status().Rooms, fmt.Sprintf("[{%s support {%s} mentions}]", room, w.Target.Agent))
		resolved := must.Get(w.Ops().Resolved(w.Ctx, w.Target.Agent))(w.T)
		w.Holds(string(must.Get(json.Marshal(resolved))(w.T)), fmt.Sprintf(`"channels":{%q:"T0123"}`, w.Org))

		for _, fields := range []object{
			{"bot_id": "B1"}, {"user": slacktest.Bot}, {"subtype": "message_changed"}, {"edited": object{"ts": "1.1"}},
			{"type": "brand_new", "user": object{"id": maria}}, {"thread_ts": "", "text": "room talk"},
		} {
			w.deliver(with(w.message(maria, thread, atBot+"ignored"), fields))
		}
		w.say(jon, thread, "a follow-up")
		w.Equal("the thread", w.transcript(room, thread), readable+" | a follow-up")
		w.Equal("the messages", len(w.Logged(protocol.EventMessageCreated)), 2)

		answer := w.awaitControl(thread, channel.RateDown)
		w.click(jon, answer, channel.RateDown, "")
		w.click(jon, answer, channel.RateDown, "")
		w.wasTold(jon, "negative")
		rated := w.Logged(protocol.EventRunRated)
		w.Equal("the ratings", fmt.Sprint(len(rated), rated[0].Rating, rated[0].RatedBy), "1negative&{"+w.Org+"/@jon}")
	})

	m.Case("bad requests store nothing", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		now, mention := time.Now(), w.message(maria, "", atBot+"hi")
		refused := func(kind protocol.ErrorType, payload object, secret string, at time.Time) {
			w.Refused(runtimetest.ErrorOf(w.request(payload, secret, at)), kind)
		}
		refused(protocol.Unauthorized, slacktest.Event(mention), "wrong", now)
		refused(protocol.Unauthorized, slacktest.Event(mention), slacktest.SigningSecret, now.Add(-6*time.Minute))
		foreign := slacktest.Event(mention)
		foreign["team_id"] = "T999"
		refused(protocol.Forbidden, foreign, slacktest.SigningSecret, now)
		for _, fields := range []object{{"text": strings.Repeat("x", 1<<20)}, {"channel": "C\x00"}} {
			refused(protocol.InvalidRequest, with(mention, fields), slacktest.SigningSecret, now)
		}
		w.Equal("something is stored", w.stores(rows.Channel(w.Org).Seen("")), false)
		verification := object{"type": "url_verification", "challenge": "abc"}
		challenge, err := w.request(verification, slacktest.SigningSecret, now)
		w.OK(err)
		w.Equal("the challenge", challenge, "abc")
	})

	m.Case("a full inbox refuses more", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.slack.Fail("users.info", "service_unavailable")
		w.EditRows(func(tx *rows.Tx, _ rows.Conversation) {
			for i := range rows.MaxInbox {
				tx.Save(fmt.Sprint(rows.Channel(w.Org).Inbox(), "stuck\x00", i),
					channel.Input{Kind: channel.Message, User: maria, Received: time.Now()})
			}
		})
		w.Holds(fmt.Sprint(w.status().Problems), "inbox is full")
		_, err := w.request(slacktest.Event(w.message(maria, "", atBot+"hi")), slacktest.SigningSecret, time.Now())
		w.Refused(err, protocol.Unavailable, "no room")
	})

	m.Case("only known people reach an agent", func(s *runtimetest.Fixture) {
		w := join(s, false, func(c *protocol.Channel) {
			c.Members = map[string]string{"ULISTED": s.Org + "/@guest", "URIVAL": "rival/@eve"}
		})
		w.define("")
		w.transcript(room, w.begin("bind"))
		for id, fields := range map[string]object{
			"UGUEST": {"is_restricted": true}, "UUNSURE": {"is_email_confirmed": false}, "UFOREIGN": {"team_id": "T9"},
			"UOTHER": {"profile": object{"email": "x@other.com"}},
		} {
			w.slack.AddUser(id, "maria@acme.com", fields)
			w.Equal(id, w.transcript(room, w.say(id, "", atBot+"hi")), "")
			w.wasTold(id, "I do not know who you are")
		}
		w.Equal("another org's", w.transcript(room, w.say("URIVAL", "", atBot+"hi")), "")
		w.Equal("a listed guest", w.transcript(room, w.say("ULISTED", "", atBot+"hi")), "hi")
	})

	m.Case("files are attachments", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		elsewhere := slacktest.New(s.T, manifestScopes())
		event := w.message(maria, "", atBot+"read")
		w.deliver(with(event, object{"subtype": "file_share", "files": []object{
			w.slack.AddFile("a.txt", "text/plain", []byte("order A1")),
			w.slack.AddFile("b.png", "image/png", []byte("no image")),
			elsewhere.AddFile("c.txt", "text/plain", []byte("not Slack's")),
		}}))
		w.transcript(room, w.enter(event["ts"].(string)))
		message := w.Logged(protocol.EventMessageCreated)[0].Message
		w.Holds(message.Text(), `"b.png" was not attached`, `"c.txt" was not attached`)
		w.Equal("the file", string(must.Get(w.Ops().Attachment(w.Ctx, w.Target, message.ID, 1))(w.T).Data), "order A1")
	})

	m.Case("a chatter's conversation is left alone", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		event := w.message(maria, "", atBot+"hi")
		thread := w.enter(event["ts"].(string))
		chatter := w.Runtime(w.Running()[0]).As(access.Grant{
			Principal: w.Org + "/@eve", Roles: []protocol.Role{protocol.Chatter}, Resources: []string{"*"},
		})
		must.Get(chatter.Reply(w.Ctx, w.Target, runtimetest.Say("mine")))(w.T)
		w.deliver(slacktest.Event(event))
		w.Equal("the thread", w.transcript(room, thread), "")
		w.wasTold(maria, "a chatter began")
	})
}

func TestRooms(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("a picker binds a room, which gets notices until it is left", func(s *runtimetest.Fixture) {
		w := join(s, true, nil)
		w.define(fmt.Sprintf(`, "notify": {"to": "%s:#support", "on": ["finished"]}`, w.Org))
		other := protocol.Definition{Model: "test:echo", Channels: []string{w.Org}}
		must.Get(w.Ops().Define(w.Ctx, protocol.AgentID(w.Org+"/other"), other))(w.T)
		thread := w.begin("held")
		picker := w.awaitControl(thread, channel.BindEverything)
		w.Equal("the options", len(picker.Control("bind_everything").Options), 2)
		w.slack.LoseAnswer("chat.update", func() {})
		w.deliver(w.slack.Click(jon, picker, "bind_everything", string(w.Target.Agent), ""))
		w.Holds(w.transcript(room, thread), "answers everything in this room", "| held")

		w.OK(w.slack.Refresh(w.Ctx))
		w.Equal("with no mention", w.transcript(room, w.say(jon, "", "plain")), "plain")

		w.Target.Conversation = ""
		w.slack.LoseAnswer("chat.postMessage", func() {})
		w.Send("nightly report")
		w.Completes()
		w.Equal("the notices", strings.Count(w.transcript(room, ""), "nightly report"), 1)

		w.deliver(slacktest.Event(object{"type": "channel_left", "channel": room, "event_ts": w.slack.Timestamp()}))
		w.settle()
		w.Equal("the rooms", w.status().Rooms, "[]")
		bound := w.Logged(protocol.EventRoomBound)
		w.Equal("room.bound", fmt.Sprint(len(bound), bound[0].Room, bound[0].Answers), "1"+room+"everything")
		w.Equal("room.unbound", len(w.Logged(protocol.EventRoomUnbound)), 1)
	})

	m.Case("a template gives each person an agent", func(s *runtimetest.Fixture) {
		id := protocol.TemplateID(s.Org + "/assistant")
		must.Get(s.Ops().PutTemplate(s.Ctx, id, protocol.Definition{Model: "test:echo"}, false))(s.T)
		w := join(s, false, func(c *protocol.Channel) { c.Direct = &protocol.Direct{Template: id} })
		for user, name := range map[string]string{maria: "maria", jon: "jon"} {
			event := w.message(user, "", "I am "+name)
			w.deliver(with(event, object{"channel": "D" + user, "channel_type": "im"}))
			w.Equal("the answer", w.transcript("D"+user, event["ts"].(string)), "I am "+name)
			own := must.Get(w.Ops().Definition(w.Ctx, protocol.AgentID(w.Org+"/@"+name+"/assistant")))(w.T)
			w.Equal("the template", own.Definition.Template, id)
		}
	})

	m.Case("status says what is wrong", func(s *runtimetest.Fixture) {
		w := join(s, true, nil)
		reports := func(words string) {
			w.Await(words, func() bool {
				return strings.Contains(fmt.Sprint(must.Get(w.Ops().Nodes(w.Ctx))(w.T).Problems), words)
			})
		}
		w.Await("the socket is open", func() bool { return w.status().Node != "" })
		w.slack.Fail("apps.connections.open", "invalid_auth")
		w.OK(w.slack.Refresh(w.Ctx))
		reports("its socket is closed: apps.connections.open: invalid_auth")
		w.OK(w.Ops().PutSecret(w.Ctx, "", "BOT", "xoxb-revoked"))
		reports("its token does not work: auth.test: invalid_auth")
		w.slack.Grant(manifestScopes()[1:])
		w.OK(w.Ops().PutSecret(w.Ctx, "", "BOT", slacktest.Token))
		reports("lacks these scopes: app_mentions:read")

		w.Configure(func(d *protocol.Settings) { d.Channels = nil })
		w.Await("its rows are gone", func() bool { return !w.stores(rows.Channels) })
		w.Refused(w.TryDefine(`{"channels": ["slack"]}`), protocol.InvalidRequest, `no channel "slack"`)
	})
}

func TestAnswersOut(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("a stream has its step and a Stop button", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		thread := w.begin(runtimetest.Endless)
		live := w.awaitControl(thread, channel.Stop)
		w.Equal("it streams", live.Streaming, true)
		w.Holds(live.Text(), "Thinking")
		w.click(maria, live, channel.Stop, "")
		w.Holds(w.transcript(room, thread), "Stopped.")
		w.click(maria, live, channel.Stop, "")
		w.wasTold(maria, "too late")
	})

	slowly := strings.Repeat("word ", 25) + "\n/slow 120"
	for name, trouble := range map[string]func(*team){
		"a stream grows": func(w *team) {
			w.Await("text is appended", func() bool { return w.slack.Calls("chat.appendStream") > 0 })
		},
		"a stream expires": func(w *team) { w.slack.ExpireStreams() },
		"a limit is kept":  func(w *team) { w.slack.Fail("chat.update", "ratelimited") },
	} {
		m.Case(name, func(s *runtimetest.Fixture) {
			w := join(s, false, nil)
			w.define("")
			thread := w.begin(slowly)
			w.awaitControl(thread, channel.Stop)
			trouble(w)
			whole := w.transcript(room, thread)
			w.Equal("the thread", whole, w.Logged(protocol.EventRunCompleted)[0].Messages[0].Text())
		})
	}

	m.Case("without streams, posts and edits do", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		w.slack.Fail("chat.startStream", "ratelimited")
		thread := w.begin(runtimetest.Endless)
		live := w.awaitControl(thread, channel.Stop)
		w.Equal("it streams", live.Streaming, false)
		w.click(maria, live, channel.Stop, "")
		w.Equal("the posts", strings.Count(w.transcript(room, thread), "|"), 0)
	})

	m.Case("an outage delays no turn, and loses and reorders nothing", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define("")
		for _, method := range []string{"chat.startStream", "chat.postMessage"} {
			w.slack.Fail(method, "service_unavailable")
		}
		long := strings.Repeat("é&lt;!channel&gt; &lt;@UJON&gt; ", 600)
		thread := w.begin(long + "end")
		w.say(maria, thread, "second")
		w.AwaitLogged(protocol.EventRunCompleted, 2)
		w.slack.LoseAnswer("chat.postMessage", func() {})
		w.slack.Fail("chat.postMessage", "")
		whole := w.transcript(room, thread)
		w.Equal("it is split", strings.Count(whole, " | ") > 3, true)
		w.Equal("the text", strings.NewReplacer(" | ", "", "\u2060", "").Replace(whole),
			strings.Repeat("é<!channel> <@UJON> ", 600)+"endsecond")
	})
}
