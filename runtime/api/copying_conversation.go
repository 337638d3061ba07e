package api

import (
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// conversationCopy is one conversation of a copying. It takes each attachment before the entry that has it, and all
// entries before the runs.
type conversationCopy struct {
	*copying
	id      rows.Conversation
	built   turn.Copy
	summary string
	// sizes has each attachment's, by its digest.
	sizes map[string]int
}

func (c *copying) conversation(name string, from archive.Conversation) *conversationCopy {
	state := turn.State{Began: from.Began, Outside: from.Outside, Sole: from.Sole}
	state.Context.From = from.Summarized
	return &conversationCopy{
		copying: c, id: c.to.Agent.Conversation(name), built: turn.Copy{State: state}, summary: from.Summary,
		sizes: map[string]int{},
	}
}

func (c *conversationCopy) addAttachment(data []byte) error {
	digest := blob.Digest(data)
	if _, added := c.sizes[digest]; added {
		return nil
	}
	c.sizes[digest] = len(data)
	return c.addBlob(c.id.Attachment(digest), data)
}

func (c *conversationCopy) addEntry(entry turn.Entry) error {
	number := c.built.State.History
	if c.built.State.Admitted > 0 {
		return c.unfit("entry", number, "it comes after the runs")
	}
	if err := c.built.AddEntry(entry); err != nil {
		return c.unfit("entry", number, err)
	}
	var attached []model.Attachment
	for _, part := range entry.Parts {
		a := part.Attachment
		if a == nil {
			continue
		}
		if size, added := c.sizes[a.Digest]; !added || size != a.Size {
			return c.unfit("entry", number, "an attachment's bytes are missing")
		}
		if a.IsText { // a model call cuts the text by this
			a.Tokens = min(a.Tokens, a.Size/turn.BytesPerToken+1)
		}
		attached = append(attached, *a)
	}
	if len(attached) > 0 {
		owner := entry.ID
		if entry.Role == model.ToolRole {
			owner = entry.Parts[0].CallID
		}
		if err := c.save(c.id.Attached(owner), attached, c.addUnnumbered); err != nil {
			return err
		}
	}
	return c.save(c.id.Entry(number), &entry, c.add)
}

// settle ends the calls that were pending, so that none can run here.
func (c *conversationCopy) settle() error {
	for _, result := range c.built.Unsettled() {
		if err := c.addEntry(result); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversationCopy) addRun(record turn.Record) error {
	if err := c.settle(); err != nil {
		return err
	}
	number := c.built.State.Admitted
	record.Copied = true
	if err := c.built.AddRun(&record); err != nil {
		return c.unfit("run", number, err)
	}
	return c.save(c.id.Run(number), record, c.add)
}

// end writes the head.
func (c *conversationCopy) end() error {
	if err := c.settle(); err != nil {
		return err
	}
	if err := c.built.AddSummary(c.summary); err != nil {
		return c.unfit("entry", c.built.State.Context.From, err)
	}
	id, summary, head := c.id, c.summary, rows.Head{State: c.built.State, Copied: wall.Now().UTC()}
	if id.Name != "" { // defining an agent counts its main conversation
		c.named++
	}
	return c.addUnnumbered(len(summary), func(tx *rows.Tx) error {
		if summary != "" {
			tx.Put(id.Summary(), []byte(summary))
		}
		tx.Save(id.Head(), &head)
		return nil
	})
}

func (c *conversationCopy) unfit(what string, number uint64, why any) error {
	return protocol.Errorf(protocol.InvalidRequest, "%s %d of the conversation %q cannot be copied: %v",
		what, number, c.id.Name, why)
}
