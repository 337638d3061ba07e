package api

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Fork copies a conversation, as it stood at a cursor, into a new conversation or a new agent.
func (s *Scope) Fork(
	ctx context.Context, source protocol.Target, fork protocol.Fork,
) (none protocol.Snapshot, err error) {
	to := protocol.Target{Agent: cmp.Or(fork.To.Agent, source.Agent), Conversation: fork.To.Conversation}
	if err := s.authorizeAtLevel2(ctx, protocol.Definer, to, "a fork"); err != nil {
		return none, err
	}
	if fork.To == (protocol.ForkTarget{}) {
		return none, invalidField("to", "must name a new agent or a new conversation")
	}
	if err := s.authorize(ctx, protocol.Reader, source); err != nil {
		return none, err
	}
	if err := s.requireRoom(ctx, to.Agent); err != nil {
		return none, err
	}
	out := s.copyToNewAgent(ctx, to)
	defer out.close()
	_, err = queryAgent(ctx, s, source, func(v view, from rows.Conversation) (any, error) {
		if agent, created := v.Agent(to.Agent); created != 0 {
			out.to.Agent, out.newAgent = agent, false
		}
		return nil, out.fork(v, from, fork.At)
	})
	if err != nil {
		return none, err
	}
	return out.finish(eventlog.Forked, &source)
}

func (c *copying) fork(v view, from rows.Conversation, at protocol.Cursor) error {
	head := v.Head(from)
	if head.Revision == 0 && from.Name != "" {
		return protocol.Errorf(protocol.NotFound, "the agent has no conversation %q", from.Name)
	}
	point, err := v.pointAt(from, head, at)
	if err := cmp.Or(c.checkFree(v.Reader), err); err != nil {
		return err
	}
	if c.newAgent {
		if err := c.forkAgent(v, from.Agent); err != nil {
			return err
		}
	}
	// What is being erased must not live on in a copy. A check on the head would fail for as long as it is busy.
	c.last = append(c.last, func(tx *rows.Tx) error {
		now, err := c.s.svc.store.Get(from.Head())
		tx.Fail(err)
		if !tx.Exists(from.Agent) || head.Revision != 0 && now.Revision == 0 {
			return conversation.NoSuchAgent(from.Agent.ID)
		}
		return nil
	})
	began := turn.Began{Principal: c.s.grant.Principal, For: head.Whose(from)}
	out := c.conversation(c.to.Name, archive.Conversation{
		Began: began, Outside: head.Outside, Sole: head.Sole,
		Summary: point.summary, Summarized: point.context - head.FirstKept,
	})
	if err := out.forkHistory(v, from, from.Entries(head.FirstKept, point.entries)); err != nil {
		return err
	}
	v.ShownRuns(from, head, func(record turn.Record) bool {
		if head.FirstShown+out.built.State.Admitted == point.runs {
			return false
		}
		if record.To > point.entries {
			record.Status = protocol.RunRunning
		}
		record.From, record.To = record.From-head.FirstKept, record.To-head.FirstKept
		err = out.addRun(record)
		return err == nil
	})
	if err != nil {
		return err
	}
	return out.end()
}

// forkAgent copies the definition and the files as they are now: neither is part of a conversation's log.
func (c *copying) forkAgent(v view, from rows.Agent) error {
	var own protocol.Definition
	v.Load(from.Definition(), &own)
	if err := c.define(own); err != nil {
		return err
	}
	for _, file := range archive.ListFiles(v.Reader, from) {
		if len(file.Whose) > 0 {
			c.last = append(c.last, c.stillThere(from, file.Path))
		}
		if from.ID.Owner() != c.to.Agent.ID.Owner() {
			file.Whose = turn.Began{For: file.Whose}.Whose(protocol.Target{Agent: from.ID})
		}
		err := c.withRoom(file.Size, func() error {
			data, err := workspace.ReadBytes(c.ctx, c.s.svc.blobs, v.Reader, from, file.Path, file.File)
			if err != nil {
				return err
			}
			return c.addFile(file, data)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stillThere fails the copy if a person's file has been removed meanwhile, since an erasure may have done that.
func (c *copying) stillThere(from rows.Agent, path string) write {
	return func(tx *rows.Tx) error {
		now, err := c.s.svc.store.Get(from.File(path))
		tx.Fail(err)
		if now.Revision == 0 {
			return protocol.Errorf(protocol.Conflict, "a file was removed while the agent was being copied; try again")
		}
		return nil
	}
}

func (c *conversationCopy) forkHistory(v view, from rows.Conversation, entries fsm.Range) (err error) {
	v.Scan(entries, func(key string, row fsm.Row) bool {
		var entry turn.Entry
		v.Decode(key, row, &entry)
		err = c.forkEntry(v, from, entry)
		return err == nil
	})
	return err
}

func (c *conversationCopy) forkEntry(v view, from rows.Conversation, entry turn.Entry) error {
	for _, part := range entry.Parts {
		a := part.Attachment
		if a == nil || c.sizes[a.Digest] != 0 {
			continue
		}
		err := c.withRoom(a.Size, func() error {
			data, err := c.s.svc.blobs.Read(c.ctx, v.Reader, from.Attachment(a.Digest))
			if err != nil {
				return err
			}
			return c.addAttachment(data)
		})
		if err != nil {
			return err
		}
	}
	return c.addEntry(entry)
}

func (c *copying) withRoom(size int, do func() error) error {
	release, err := c.s.takeRoom(c.to.Agent.ID, size)
	if err != nil {
		return err
	}
	defer release()
	return do()
}
