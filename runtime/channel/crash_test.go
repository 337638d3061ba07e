package channel_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/channel/slack/slacktest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// crashSteps are in the order in which they come. A method of Slack's stands for the moment when its first call has
// taken effect and is not yet answered. The first three come before the thread's conversation has an owner.
var crashSteps = []string{
	"mention sent", "users.info", "conversations.info", "chat.postMessage", "card shown", "click sent",
	"click acknowledged", "chat.startStream", "chat.update", "chat.appendStream", "chat.stopStream",
}

// The leader is also the node that has the socket.
func TestAThreadSurvivesACrashAtEachStep(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	for i, step := range crashSteps {
		for j, victim := range []string{"leader", "owner"} {
			if victim == "owner" && i < 3 || testing.Short() && (i+j)%4 != 3 {
				continue
			}
			m.Case(victim+" at "+step, func(s *runtimetest.Fixture) {
				c := &crash{team: join(s, true, nil), step: step, victim: victim}
				c.run()
			})
		}
	}
}

type crash struct {
	*team
	step, victim string
	dead         *clustertest.Node
	// called is closed when Slack has the step's call, which it holds until the victim is dead.
	called  chan struct{}
	release func()
}

func (c *crash) run() {
	result := strings.Repeat("refunded ", 15) + "in full"
	c.Worker = tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer(result)})
	for _, n := range c.Running() {
		c.ConnectWorker(n)
	}
	c.define("")
	held, release := context.WithCancel(c.Ctx)
	c.called, c.release = make(chan struct{}), release
	c.slack.LoseAnswer(c.step, func() {
		close(c.called)
		<-held.Done()
	})

	mention := c.message(maria, "", atBot+runtimetest.RefundOf("A1")+"\n/slow 100")
	thread := c.enter(mention["ts"].(string))
	c.OK(c.slack.Push(c.Ctx, slacktest.Event(mention), func() { c.at("mention sent") }))
	card := c.await(thread, channel.Approve)
	c.at("card shown")
	c.OK(c.slack.Push(c.Ctx, c.slack.Click(maria, card, "approve", "", ""), func() { c.at("click sent") }))
	c.at("click acknowledged")
	c.await(thread, channel.RateUp)
	if c.dead == nil {
		c.T.Log("the answer came too fast for this step")
		c.at(c.step)
	}

	whole := c.transcript(room, thread)
	answer := c.Logged(protocol.EventRunCompleted)[0].Messages[0].Text()
	posts := strings.Split(whole, " | ")
	answers := slices.DeleteFunc(slices.Clone(posts), func(post string) bool {
		return strings.HasPrefix(post, "workers/refund")
	})
	c.Equal("the answers", answers, []string{answer})
	c.Equal("the cards", len(posts)-len(answers), len(c.Logged(protocol.EventInterruptResolved)))
	c.Holds(whole, "Approved by "+c.Org+"/@maria")
	c.Equal("the messages", len(c.Logged(protocol.EventMessageCreated)), 1)
	c.Ran("refund")
	c.Run(c.dead)
	c.WaitReady()
}

func (c *crash) at(step string) {
	if step != c.step || c.dead != nil {
		return
	}
	if c.victim == "owner" {
		c.dead = c.Owner(c.Target)
	} else {
		c.dead = c.Leader()
	}
	c.Kill(c.dead)
	c.release()
}

// await is awaitControl, and meanwhile brings about the crash, and settles a refund that it has put in doubt.
func (c *crash) await(thread string, action channel.Kind) (found slacktest.Message) {
	clicked := map[string]bool{}
	c.Await("a message has "+string(action), func() bool {
		select {
		case <-c.called:
			c.at(c.step)
		default:
		}
		for _, m := range c.slack.Thread(room, thread) {
			if m.Control(string(action)) != nil {
				found = m
			} else if m.Control("deny") != nil && !clicked[m.TS] && c.isInDoubt(m) {
				clicked[m.TS] = true
				c.click(maria, m, map[bool]channel.Kind{true: channel.Deny, false: channel.Approve}[c.refunded()], "")
			}
		}
		return found.TS != ""
	})
	return found
}

func (c *crash) isInDoubt(card slacktest.Message) bool {
	return slices.ContainsFunc(c.Read(c.Target).Interrupts, func(interrupt protocol.Interrupt) bool {
		return interrupt.Reason == protocol.InDoubt && strings.HasSuffix(card.Control("deny").Value, interrupt.ID)
	})
}

func (c *crash) refunded() bool { return len(c.Worker.Calls()) > 0 }
