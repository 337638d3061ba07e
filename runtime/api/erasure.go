package api

import (
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/erasure"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// authorizeOwner passes a caller who is owner of all that a person or an org has.
func (s *Scope) authorizeOwner(ctx context.Context, name string) (erasure.Owner, error) {
	owner, err := erasure.ParseOwner(name)
	if err != nil {
		return "", err
	}
	return owner, s.authorizeOn(ctx, protocol.Owner, owner.Resources())
}

// Erase begins to remove all that a person or an org has. The leader carries it out.
func (s *Scope) Erase(ctx context.Context, owner string) (protocol.Erasure, error) {
	whom, err := s.authorizeOwner(ctx, owner)
	if err != nil {
		return protocol.Erasure{}, err
	}
	if err := s.requireLevel(ctx, capability.Level2, "erasure"); err != nil {
		return protocol.Erasure{}, err
	}
	var told protocol.Erasure
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		begun, err := erasure.Begin(tx, whom, s.grant.Principal, stamp())
		told = erasure.Describe(&tx.Reader, begun, s.svc.node.Roster(), s.grant.Reaches)
		s.audit(tx, eventlog.AskedToErase, eventlog.Act{Owner: owner, Erasure: &protocol.Ref{ID: begun.ID}})
		return err
	})
	if err != nil {
		return protocol.Erasure{}, err
	}
	return told, nil
}

// Erasure says how far an erasure has come.
func (s *Scope) Erasure(ctx context.Context, id string) (protocol.Erasure, error) {
	if err := s.require(ctx, protocol.Owner); err != nil {
		return protocol.Erasure{}, err
	}
	return query(ctx, s, func(v view) (protocol.Erasure, error) {
		var e rows.Erasure
		found := protocol.ValidateName("id", id) == nil && v.Load(rows.ErasureKey(id), &e) != 0
		if !found || !s.grant.Reaches(erasure.Owner(e.Owner).Resources()) {
			return protocol.Erasure{}, protocol.Errorf(protocol.NotFound, "there is no erasure %.80q", id)
		}
		return erasure.Describe(v.Reader, e, s.svc.node.Roster(), s.grant.Reaches), nil
	})
}

// Erasures lists those whose owners the caller reaches, newest first.
func (s *Scope) Erasures(ctx context.Context, page protocol.Page) (protocol.Erasures, error) {
	if err := s.require(ctx, protocol.Owner); err != nil {
		return protocol.Erasures{}, err
	}
	from, limit, err := parseKeyPage(page)
	if err != nil {
		return protocol.Erasures{}, err
	}
	return query(ctx, s, func(v view) (protocol.Erasures, error) {
		list, roster := protocol.Erasures{Erasures: []protocol.Erasure{}}, s.svc.node.Roster()
		v.ErasuresBack(from, func(e rows.Erasure) bool {
			switch {
			case !s.grant.Reaches(erasure.Owner(e.Owner).Resources()):
			case len(list.Erasures) == limit:
				list.Next = keyBookmark(e.ID)
			default:
				list.Erasures = append(list.Erasures, erasure.Describe(v.Reader, e, roster, s.grant.Reaches))
			}
			return list.Next == nil
		})
		return list, nil
	})
}
