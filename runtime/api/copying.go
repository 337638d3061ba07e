package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

const (
	// A copy commits once it holds this many bytes or writes, so that a turn waits behind little.
	copyBatchBytes  = 256 << 10
	copyBatchWrites = 256
	// copyRowBytes is more than the longest message takes, even if all of it has to be escaped.
	copyRowBytes = 8 * protocol.MaxMessageBytes
	// copyLife is how long a copy may go without a commit, and copyTidyTime bounds the removal of a failed one.
	copyLife     = 10 * time.Minute
	copyTidyTime = 5 * time.Second
)

type write = func(*rows.Tx) error

// copying writes the rows of a fork or an import in as many commands as they take, where nobody sees them. Its last
// command makes them all visible. If it fails or its node dies before that, they are removed.
type copying struct {
	s   *Scope
	ctx context.Context
	// to is the conversation that the caller gets back.
	to       rows.Conversation
	newAgent bool

	// held is the revision of its rows.Copying, or 0 before it has committed anything.
	held       fsm.Position
	batch      []write
	batchBytes int
	// unmeasured is what it has committed under an agent that does not exist yet, which no quota's figure has.
	unmeasured int64
	// last goes into the last command.
	last   []write
	staged []rows.StagedBlob
	// named counts its conversations, but for the main one.
	named int64
}

func (s *Scope) copyToNewAgent(ctx context.Context, to protocol.Target) *copying {
	return &copying{s: s, ctx: ctx, to: newLife(to.Agent).Conversation(to.Conversation), newAgent: true}
}

// checkFree refuses a copy whose place has been taken.
func (c *copying) checkFree(r *rows.Reader) error {
	agent, created := r.Agent(c.to.Agent.ID)
	switch {
	case c.newAgent && created != 0:
		return protocol.Errorf(protocol.Conflict, "agent %q exists; choose another ID, or forget it first", agent.ID)
	case c.newAgent:
		return nil
	case agent != c.to.Agent:
		return conversation.NoSuchAgent(agent.ID)
	case c.to.Name == "":
		return protocol.Errorf(protocol.Conflict, "agent %q exists; choose another ID, or a new conversation", agent.ID)
	case r.Get(c.to.Head()).Revision != 0:
		return protocol.Errorf(protocol.Conflict, "the conversation %q exists; choose another name", c.to.Name)
	}
	return nil
}

// define gives the new agent a definition as PUT would, but with no triggers. It refuses now what it would at the end.
func (c *copying) define(own protocol.Definition) error {
	own = template.Normalize(own)
	own.Triggers = nil
	encoded, err := encodeDocument("definition", own)
	if err != nil {
		return err
	}
	define := func(tx *rows.Tx) error { return c.s.define(tx, c.to.Agent, own, encoded, "") }
	c.last = append(c.last, define)
	_, err = c.s.transact(c.ctx, func(tx *rows.Tx) error {
		defer tx.DropWrites()
		return cmp.Or(c.checkFree(&tx.Reader), define(tx))
	})
	return err
}

// add queues a write of about that size.
func (c *copying) add(size int, w write) error {
	c.batch, c.batchBytes = append(c.batch, w), c.batchBytes+size
	if c.batchBytes < copyBatchBytes && len(c.batch) < copyBatchWrites {
		return nil
	}
	return c.commit(func(tx *rows.Tx) error {
		tx.Save(c.to.Copying(), rows.Copying{Until: c.s.svc.store.Now().Add(copyLife), NewAgent: c.newAgent})
		return nil
	})
}

// addUnnumbered is add for any row but an entry or a run. In an agent that exists, a message could begin the
// conversation first, and the row could not be told from that conversation's own. So there it waits until the end.
func (c *copying) addUnnumbered(size int, w write) error {
	if c.newAgent {
		return c.add(size, w)
	}
	c.last = append(c.last, w)
	return nil
}

func (c *copying) save(key string, value any, add func(int, write) error) error {
	encoded, err := rows.Encode(value)
	if err != nil {
		return err
	}
	if len(encoded) > copyRowBytes {
		return protocol.Errorf(protocol.InvalidRequest, "an entry or a run is %d bytes, and the limit for a copy is %d",
			len(encoded), copyRowBytes)
	}
	return add(len(encoded), func(tx *rows.Tx) error {
		tx.Put(key, encoded)
		return nil
	})
}

func (c *copying) addBlob(key string, data []byte) error {
	staged, err := c.s.svc.blobs.Stage(c.ctx, key, data)
	if err != nil {
		return err
	}
	c.staged = append(c.staged, staged)
	return c.addUnnumbered(len(data), func(tx *rows.Tx) error {
		if !tx.KeepBlob(staged) {
			return blob.Abandoned()
		}
		return nil
	})
}

// addFile keeps the file's time and marks. All else that is said of it comes from its bytes.
func (c *copying) addFile(file archive.File, data []byte) error {
	agent := c.to.Agent
	if err := workspace.CheckPath(file.Path); err != nil {
		return err
	}
	stored := rows.File{Size: len(data), Updated: file.Updated, Outside: file.Outside, Whose: file.Whose}
	put := func(tx *rows.Tx, agent rows.Agent) error {
		return workspace.Write(tx, agent, file.Path, string(data), file.Outside)
	}
	if file.Digest != "" || !workspace.IsShortText(data) {
		upload, err := workspace.Stage(c.ctx, c.s.svc.blobs, agent, file.Path, data)
		if err != nil {
			return err
		}
		c.staged, put = append(c.staged, upload.Staged), upload.Write
		stored.Digest, stored.MIMEType = upload.Staged.Blob.Digest, media.Detect(data)
	}
	return c.add(len(data), func(tx *rows.Tx) error {
		err := put(tx, agent)
		tx.Save(agent.File(file.Path), stored)
		return err
	})
}

func (c *copying) commit(more ...write) error {
	if err := c.s.svc.quotas.CheckWith(c.ctx, c.to.Agent.ID, c.unmeasured); err != nil {
		return err
	}
	position, err := c.s.transact(c.ctx, func(tx *rows.Tx) error {
		if err := cmp.Or(c.s.svc.checkDiskSpace(), c.checkFree(&tx.Reader)); err != nil {
			return err
		}
		if tx.Get(c.to.Copying()).Revision != c.held {
			return protocol.Errorf(protocol.Conflict,
				"another copy is being made under this name, or this one stood still for too long; try again later")
		}
		for _, w := range slices.Concat(c.batch, more) {
			if err := w(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if c.newAgent {
		c.unmeasured += int64(c.batchBytes)
	}
	c.held, c.batch, c.batchBytes = position, nil, 0
	return nil
}

// finish makes the copy visible, and wakes it as defining an agent does. It is audited as that kind of act.
func (c *copying) finish(kind protocol.EventType, from *protocol.Target) (protocol.Snapshot, error) {
	act := eventlog.Act{Agent: &protocol.Ref{ID: string(c.to.Agent.ID)}, Conversation: c.to.Name, From: from}
	kinds := []protocol.EventType{kind}
	if c.newAgent { // these replace the act that defining it wrote
		kinds = []protocol.EventType{eventlog.Defined, kind}
	}
	err := c.commit(append(c.last, func(tx *rows.Tx) error {
		tx.Count(c.to.Agent, rows.Counts{Conversations: c.named})
		tx.Delete(c.to.Copying())
		c.s.auditAs(tx, kinds, act)
		return nil
	})...)
	if err != nil {
		return protocol.Snapshot{}, err
	}
	c.held = 0
	return c.s.commandAndRead(c.ctx, c.to.Target(), conversation.Request{Op: conversation.Spawn})
}

// close removes whatever has not become visible. What it cannot remove, the leader's sweeps will.
func (c *copying) close() {
	c.s.svc.blobs.Discard(c.ctx, c.staged...)
	if c.held == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), copyTidyTime)
	defer cancel()
	_, _ = c.s.transact(ctx, func(tx *rows.Tx) error {
		var unfinished rows.Copying
		if tx.Load(c.to.Copying(), &unfinished) == c.held {
			tx.AbandonCopy(c.to, unfinished)
		}
		return nil
	})
}
