package conversation

import (
	"encoding/json"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// waiter is a Reply to come, shared by all who wait for one message.
type waiter struct {
	reply protocol.Reply // theirs to read once done is closed
	done  chan struct{}
}

// ask takes in a message, or finds by its receipt that it has come before.
func (c *actor) ask(req *request) (Response, error) {
	var receipt rows.Receipt
	var stored fsm.Position
	digest := digestOf(req.Message)
	s, err := c.commit(req, func(s *step) error {
		receipt = rows.Receipt{}
		stored = s.loadReceipt(req.Message.ID, &receipt)
		switch {
		case req.Message.Source != "" && c.head.RefusesDeliveries() != nil:
			return c.head.RefusesDeliveries()
		case stored == 0 || s.now.Sub(receipt.At) > rows.RepeatWindow:
			receipt = rows.Receipt{Digest: digest}
			s.wakes, s.receipt, s.inputs = true, &receipt, []turn.Input{turn.Ask(*req.Message)}
			s.open()
			return s.admitAttachments(req)
		case receipt.Digest != digest:
			return protocol.Errorf(protocol.Conflict,
				"id: %q was already sent with other content; give each message its own", req.Message.ID)
		default:
			// A run that awaits a subagent or a result sleeps after a failover, and a Reply must go on waiting for it.
			awaited := req.Wait != nil && !c.head.Ended(receipt.Number) && !c.head.Parked()
			s.wakes = receipt.Number >= c.head.Started() || awaited
		}
		return nil
	})
	if err != nil {
		return Response{}, err
	}
	if s.receipt != nil {
		stored = s.position
		c.freshReceipts = append(c.freshReceipts, freshReceipt{req.Message.ID, stored})
	}
	response := Response{Number: receipt.Number, Reply: &protocol.Reply{
		Status: protocol.RunRunning, Message: req.Message.ID, Run: receipt.Run,
		Cursor: eventlog.Cursor{Position: stored, Ordinal: receipt.Ordinal}.Encode(),
	}}
	if req.Wait == nil {
		return response, nil
	}
	complete := c.completeReply(receipt.Number, response.Reply, s.out.Ended)
	switch {
	case complete:
	case c.head.Ended(receipt.Number):
		err = c.readOwn(req, func(r *rows.Reader) { recall(r, c.id, receipt.Number, response.Reply) })
	default:
		response.waiter = c.waiterFor(receipt.Number, *response.Reply)
		c.stayForReply(req.MaxWait())
	}
	return response, err
}

func (c *actor) waiterFor(number uint64, reply protocol.Reply) *waiter {
	if c.waiters == nil {
		c.waiters = map[uint64]*waiter{}
	}
	if c.waiters[number] == nil {
		c.waiters[number] = &waiter{reply: reply, done: make(chan struct{})}
	}
	return c.waiters[number]
}

func (c *actor) settleWaiters(ended []turn.Ended) {
	for number, w := range c.waiters {
		complete := c.completeReply(number, &w.reply, ended)
		if complete {
			close(w.done)
			delete(c.waiters, number)
		}
	}
}

// completeReply fills in reply if message number has no more to wait for: its run
// just ended, it waits on a person, or it is behind one that does or was stopped.
func (c *actor) completeReply(number uint64, reply *protocol.Reply, ended []turn.Ended) bool {
	for _, run := range ended {
		if run.Number == number {
			reply.Status, reply.Text, reply.Error = run.Record.Status, run.Text, run.Record.Error
			reply.FinishReason, reply.Output = run.Record.FinishReason, run.Output
			reply.LeftOut = run.Record.LeftOut
			return true
		}
	}
	if c.head.Ended(number) || !c.head.Waits() {
		return false
	}
	reply.Status, reply.Interrupts = protocol.RunWaiting, c.head.Interrupts()
	if number >= c.head.Started() {
		reply.Status, reply.Run = protocol.RunQueued, ""
	}
	return true
}

// Standing fills in reply with where message number stands, from the rows alone.
func Standing(r *rows.Reader, id rows.Conversation, head rows.Head, number uint64, reply *protocol.Reply) {
	switch {
	case head.Ended(number):
		recall(r, id, number, reply)
	case number >= head.Started():
		reply.Status, reply.Run, reply.Interrupts = protocol.RunQueued, "", head.Interrupts()
	case len(head.Interrupts()) > 0:
		reply.Status, reply.Interrupts = protocol.RunWaiting, head.Interrupts()
	}
}

// recall fills in reply from a run that ended earlier. Its last event has the
// answer even after a clear, and its history has it even after retention.
func recall(r *rows.Reader, id rows.Conversation, number uint64, reply *protocol.Reply) {
	var record turn.Record
	position := r.Load(id.Run(number), &record)
	reply.Status, reply.Error, reply.FinishReason = record.Status, record.Error, record.FinishReason
	reply.LeftOut = record.LeftOut
	if record.Status != protocol.RunCompleted {
		return
	}
	var answer turn.Entry
	if r.Load(id.Entry(record.To-1), &answer) != 0 {
		reply.Text = turn.Publish(answer.Message).Text()
		if record.Structured {
			var err error
			reply.Output, err = tool.OutputValue(reply.Text)
			r.Fail(err)
		}
		return
	}
	for _, event := range eventlog.Load(r, id, position).Records {
		if event.Type == protocol.EventRunCompleted && event.Run == record.ID {
			var data protocol.EventData
			r.Fail(json.Unmarshal(event.Data, &data))
			reply.Output = data.Output
			for _, message := range data.Messages {
				reply.Text = message.Text()
			}
		}
	}
}
