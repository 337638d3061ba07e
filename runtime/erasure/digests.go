package erasure

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// keepFromDigests has a shared conversation's next digest begin after the owner's last turn, and voids one that is in
// flight. The digests that exist are files, which the search comes to later.
func (s *search) keepFromDigests(ctx context.Context, c rows.Conversation, head rows.Head) error {
	var after uint64
	_, err := s.read(ctx, func(r *rows.Reader) { // no digest can read what is damaged either
		if !r.Definition(c.Agent).Memory.Digests() {
			return
		}
		var done rows.DigestProgress
		r.Load(c.Digested(), &done)
		next, theirs := max(done.From, head.FirstKept), false
		eachEntry(r, c.Entries(next, head.History), func(role model.Role, sender string) bool {
			next++
			if role == model.User {
				theirs = s.owner.Has(sender)
			}
			if theirs {
				after = next
			}
			return true
		})
	})
	if err != nil || after == 0 {
		return err
	}
	return s.save(ctx, func(tx *rows.Tx) {
		var done rows.DigestProgress
		tx.Load(c.Digested(), &done)
		if done.From < after && tx.Exists(c.Agent) && tx.HeadOrDamaged(c).History >= after {
			tx.Save(c.Digested(), rows.DigestProgress{From: after})
		}
	})
}
