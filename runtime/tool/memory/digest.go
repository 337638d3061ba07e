package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

const (
	digestTimeout = 90 * time.Second
	// digestLease is how long a digest is left to the leader that began it.
	digestLease = digestTimeout + 15*time.Second
	// A digest is put off by digestPause at first, and then by twice as long each time: about three days in all.
	digestPause, digestTries = 15 * time.Second, 14
	// digestEntries bounds how much history one digest reads.
	digestEntries = 1000
)

// attempt is the value of a row in rows.Digests. It is empty at first.
type attempt struct {
	Tries int `json:"tries,omitempty"`
	// Unsettled estimates a call of Model that is in flight. Whoever finds it after the lease has to charge it.
	Unsettled turn.Spend `json:"unsettled,omitzero"`
	Model     string     `json:"model,omitempty"`
}

// digest is one try at digesting a conversation's new entries.
type digest struct {
	payer
	c        rows.Conversation
	head     rows.Head
	subject  string
	tries    int
	from     uint64
	lease    time.Time
	request  model.Request
	estimate model.Usage
	// senders sent the messages that it covers.
	senders []string
}

func (d *digest) key() string   { return rows.Digests.At(d.lease, d.subject) }
func (d *digest) model() string { return d.plan.Pin.Definition.Model }

// Digest is the handler of rows.Digests. One command takes a lease, and a second writes the digest, its cost and the
// end of the row. So a conversation is digested once, and a call that is lost with its leader is still counted.
func (s *Service) Digest(ctx context.Context, key, subject string) {
	var d *digest
	_, err := s.commit(ctx, func(tx *rows.Tx) { d = s.beginDigest(ctx, tx, key, subject) })
	if err != nil || d == nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	release, room := s.Reserve(limited, d.plan, d.model(), d.estimate.Input, &d.request.Options)
	defer release()
	ended := turn.ModelEnded{Error: &model.Error{Type: "budget_exhausted", Message: "a shared budget has no room"}}
	if room {
		ended = s.Models.Digest(limited, gateway.Call{Agent: d.agent.ID, Plan: d.plan, Model: d.model()}, d.request)
	}
	if ctx.Err() != nil {
		return
	}
	var failure error
	_, err = s.commit(ctx, func(tx *rows.Tx) { failure = d.end(tx, ended) })
	if err == nil && failure != nil {
		s.Log.Warn("could not write a digest", "agent", d.agent.ID, "tries", d.tries+1, "error", failure)
	}
}

// beginDigest takes the row from the queue. It returns nil if no model is to be called now.
func (s *Service) beginDigest(ctx context.Context, tx *rows.Tx, key, subject string) *digest {
	c, admitted := rows.ParseSubject(subject)
	row := tx.Get(key)
	if row.Revision == 0 {
		return nil
	}
	tx.Delete(key)
	var last attempt
	if len(row.Value) > 0 {
		tx.Decode(key, row, &last)
	}
	if !tx.Exists(c.Agent) {
		return nil
	}
	d := &digest{payer: s.payerOf(&tx.Reader, c.Agent), c: c, subject: subject, tries: last.Tries}
	var done rows.DigestProgress
	tx.Load(c.Digested(), &done)
	d.head = tx.HeadOrDamaged(c)
	if tx.Err() != nil {
		return nil
	}
	d.charge(tx, last.Model, last.Unsettled)
	d.from = max(done.From, d.head.FirstKept, d.head.History-min(d.head.History, digestEntries))

	switch memory, now := d.plan.Pin.Definition.Memory, wall.Now(); {
	case strconv.FormatUint(d.head.Admitted, 10) != admitted, d.head.Run != nil: // a later row stands for it
		return nil
	case !memory.Digests(), memory.BySender() && d.head.Sole == "", d.from >= d.head.History:
		return nil
	case done.Lease > now.UnixMilli() && tx.Get(rows.Digests.At(time.UnixMilli(done.Lease), subject)).Revision != 0:
		return nil // the same digest is in flight
	case done.Lease > now.UnixMilli() || d.plan.Broken != nil || s.spent(d.payer) || s.Node.LowOnDisk():
		d.putOff(tx)
		return nil
	default:
		d.lease = now.Add(digestLease)
	}
	entries, err := s.entries(ctx, d)
	if err != nil {
		d.putOff(tx)
		return nil
	}
	d.senders = sendersOf(entries)
	d.request, d.estimate = gateway.DigestRequest(d.plan, entries)
	cost := price.Of(s.Settings.Read(&tx.Reader).Settings, d.model()).Cost(model.Response{Usage: d.estimate})
	tx.Save(d.key(), attempt{Tries: d.tries + 1, Unsettled: spendOf(d.estimate, cost), Model: d.model()})
	tx.Save(c.Digested(), rows.DigestProgress{From: d.from, Lease: d.lease.UnixMilli()})
	return d
}

func (s *Service) entries(ctx context.Context, d *digest) ([]turn.Entry, error) {
	view := s.Node.Store().View()
	defer view.Close()
	r := rows.NewReader(cold.Through(ctx, s.Blobs, view))
	entries := r.Entries(d.c, d.from, d.head.History)
	return entries, r.Err()
}

func sendersOf(entries []turn.Entry) (senders []string) {
	for _, entry := range entries {
		if entry.Role == model.User && entry.Sender != "" {
			senders = append(senders, entry.Sender)
		}
	}
	return senders
}

// putOff asks for another try, if any is left. The conversation's next digest covers what this one did not.
func (d *digest) putOff(tx *rows.Tx) {
	if d.tries < digestTries {
		tx.Save(rows.Digests.At(wall.Now().Add(digestPause<<d.tries), d.subject), attempt{Tries: d.tries + 1})
	}
}

// end records the call's outcome, and returns why it left no digest.
func (d *digest) end(tx *rows.Tx, ended turn.ModelEnded) error {
	if tx.Get(d.key()).Revision == 0 { // the lease ran out, and the call was charged by its estimate
		return nil
	}
	tx.Delete(d.key())
	d.charge(tx, d.model(), spendOf(ended.Response.Usage, ended.Cost))
	var done rows.DigestProgress
	tx.Load(d.c.Digested(), &done)
	if done.Lease != d.lease.UnixMilli() || !tx.Exists(d.agent) { // the conversation has been removed
		return nil
	}
	if ended.Error != nil {
		tx.Save(d.c.Digested(), rows.DigestProgress{From: d.from})
		d.putOff(tx)
		return ended.Error
	}
	tx.Save(d.c.Digested(), rows.DigestProgress{From: d.head.History})
	var text strings.Builder
	for _, part := range ended.Response.Parts {
		if part.Kind == model.Text {
			text.WriteString(part.Text)
		}
	}
	if strings.TrimSpace(text.String()) == "" || tx.HeadOrDamaged(d.c).FirstKept > d.from { // or it was cleared
		return nil
	}
	return d.write(tx, strings.TrimSpace(strings.ReplaceAll(text.String(), "\x00", "")))
}

// file returns where the digest goes, and whose erasure takes it: the conversation's people, and all whose words it
// was made from. A file holds only digests of the same people, so that an erasure takes no others with it.
func (d *digest) file(tx *rows.Tx) (path string, whose []string) {
	path = "digests/main"
	if d.c.Name != "" {
		path = "digests/conversations/" + rows.Segment(d.c.Name)
	}
	whose = slices.Compact(slices.Sorted(slices.Values(append(d.head.Whose(d.c), d.senders...))))
	if d.plan.Pin.Definition.Memory.BySender() {
		return rows.PersonalFolder(d.head.Sole) + path + ".md", whose
	}
	var first rows.File
	if tx.Load(d.agent.File(path+".md"), &first) != 0 && !slices.Equal(first.Whose, whose) {
		sum := sha256.Sum256([]byte(strings.Join(whose, "\x00")))
		path += fmt.Sprintf(";%x", sum[:8]) // no Segment has that mark within it
	}
	return path + ".md", whose
}

// write adds to a file of the conversation's digests. When that is full, its oldest passages go.
func (d *digest) write(tx *rows.Tx, text string) error {
	path, whose := d.file(tx)
	earlier, file, _ := workspace.Read(&tx.Reader, d.agent, path) // there may be none
	text = earlier + wall.Now().UTC().Format("2 January 2006, 15:04 UTC") + "\n" + text + "\n\n"
	if excess := len(text) - protocol.MaxFileBytes; excess > 0 {
		_, text, _ = strings.Cut(text[excess:], "\n\n")
	}
	return workspace.Write(tx, d.agent, path, text, file.Outside || d.head.Outside, whose...)
}
