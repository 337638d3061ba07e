package erasure

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// maxPending is how many of one org's people can be under erasure at once.
	maxPending = 1000
	allPending = math.MaxInt
	// maxListed bounds the shared conversations in an answer.
	maxListed = 1000
)

// Owner is a person, such as acme/@maria, or an org with all of its people.
type Owner string

// ParseOwner refuses what is neither.
func ParseOwner(name string) (Owner, error) {
	org, _, _ := strings.Cut(name, "/")
	switch {
	case org == protocol.Deployment:
		return "", protocol.Errorf(protocol.InvalidRequest, "owner: must be an org or a person, and not the deployment")
	case protocol.AgentID(name+"/x").Validate() != nil:
		return "", protocol.Errorf(protocol.InvalidRequest,
			"owner: must be an org such as acme, or a person such as acme/@maria")
	}
	return Owner(name), nil
}

// Has reports whether a principal, or an agent's owner, is the owner or lies within it.
func (o Owner) Has(name string) bool {
	rest, within := strings.CutPrefix(name, string(o))
	return within && (rest == "" || rest[0] == '/')
}

// HasAny is Has for a list such as rows.Head.Whose gives.
func (o Owner) HasAny(names []string) bool { return slices.ContainsFunc(names, o.Has) }

// Resources is the pattern that a caller must own in order to export or erase.
func (o Owner) Resources() string { return string(o) + "/*" }

// Agents is the keys of the owner's agents.
func (o Owner) Agents() fsm.Range { return fsm.Prefix(rows.Agents + string(o) + "/") }

// Begin writes a new erasure. If the owner has one that is pending, that starts over, so as to cover what came since.
func Begin(tx *rows.Tx, owner Owner, by string, now time.Time) (rows.Erasure, error) {
	id := fmt.Sprintf("era_%011x%.15s", now.UnixMilli(), strings.ToLower(rand.Text())) // so that rows sort by time
	e := rows.Erasure{ID: id, Owner: string(owner), By: by, Requested: now}
	org, _, _ := strings.Cut(e.Owner, "/")
	if pending := tx.Get(rows.PendingErasures + e.Owner); pending.Revision != 0 {
		tx.Load(rows.ErasureKey(string(pending.Value)), &e)
	} else if len(tx.Page(fsm.Prefix(rows.PendingErasures+org+"/"), maxPending)) == maxPending && org != e.Owner {
		return e, protocol.Errorf(protocol.RateLimited,
			"%s has %d erasures pending, which is the limit; ask again when some are done", org, maxPending)
	}
	e.Asked, e.Step, e.Progress = now, steps()[0].name, rows.ErasureProgress{}
	tx.Save(rows.ErasureKey(e.ID), e)
	tx.Put(rows.PendingErasures+e.Owner, []byte(e.ID))
	return e, nil
}

// Describe is what a caller is told of an erasure. It names the shared conversations of the agents that they reach.
func Describe(
	r *rows.Reader, e rows.Erasure, roster *cluster.Roster, reaches func(resource string) bool,
) protocol.Erasure {
	told := protocol.Erasure{
		ID: e.ID, Owner: e.Owner, Status: protocol.ErasureDone, Step: e.Step, WaitingFor: []string{},
		Removed: e.Removed, Shared: []protocol.Target{}, RequestedAt: e.Requested, DoneAt: e.Done,
	}
	if e.Done.IsZero() {
		told.Status = protocol.ErasurePending
		for _, member := range roster.Members() {
			if member.Incarnation == 0 || slices.Contains(e.Progress.Waiting, member.Name) {
				told.WaitingFor = append(told.WaitingFor, member.Name)
			}
		}
	}
	r.Shared(e.ID, func(target protocol.Target) {
		if len(told.Shared) < maxListed && reaches(target.Agent.Resource()) {
			told.Shared = append(told.Shared, target)
		} else {
			told.Unlisted++
		}
	})
	return told
}
