package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/subagent"
)

// keptTemplateVersions is how many versions a template keeps, beside older ones that it still needs.
const keptTemplateVersions = 50

func noSuchTemplate(id protocol.TemplateID) error {
	return protocol.Errorf(protocol.NotFound, "there is no template %q", string(id))
}

func noSuchVersion(ref protocol.TemplateRef) error {
	return protocol.Errorf(protocol.NotFound, "version: template %q has no version %d", string(ref.ID), ref.Version)
}

// authorizeTemplate checks a role on a template. One beyond the caller's reach does not exist for them.
func (s *Scope) authorizeTemplate(ctx context.Context, role protocol.Role, id protocol.TemplateID) error {
	if err := id.Validate(); err != nil {
		return err
	}
	if !s.grant.Reaches(id.Resource()) {
		return s.refuse(ctx, noSuchTemplate(id))
	}
	if err := s.require(ctx, role); err != nil {
		return err
	}
	return s.requireLevel(ctx, capability.Level2, "a template")
}

// PutTemplate saves a new version of a template, and returns its number. Unless it is a draft, it goes live and ends
// any rollout. It wakes no agent.
func (s *Scope) PutTemplate(
	ctx context.Context, id protocol.TemplateID, definition protocol.Definition, draft bool,
) (version int, err error) {
	if err := s.authorizeTemplate(ctx, protocol.Definer, id); err != nil {
		return 0, err
	}
	d := template.Normalize(definition)
	_, err = encodeDocument("template", d)
	if err = cmp.Or(err, s.svc.checkDiskSpace()); err != nil {
		return 0, err
	}
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		if err := s.checkTemplate(tx, id, d).Err(); err != nil {
			return err
		}
		children, err := subagent.Lives(&tx.Reader, rows.Agent{}, d.Subagents, s.mayMessage)
		if err != nil {
			return err
		}
		var head rows.Template
		tx.Load(rows.TemplateKey(id), &head)
		head.Latest++
		if !draft {
			head.MakeLive(head.Latest)
		}
		version = head.Latest
		ref := protocol.TemplateRef{ID: id, Version: version}
		saved := rows.TemplateVersion{Root: s.grant.IsRoot(), Subagents: children}
		saved.Saved = protocol.Saved{Version: version, By: &protocol.Ref{ID: s.grant.Principal}, At: savedAt()}
		saved.Definition = d
		tx.Save(rows.TemplateVersionKey(ref), saved)
		pruneVersions(tx, id, &head)
		tx.Save(rows.TemplateKey(id), head)
		s.audit(tx, eventlog.SavedTemplate, eventlog.Act{Template: &ref})
		return nil
	})
	if err != nil {
		return 0, err
	}
	return version, nil
}

func savedAt() time.Time { return wall.Now().UTC().Truncate(time.Millisecond) }

// checkTemplate lists what is wrong for every agent. What Settings lets one of them use is checked for that agent.
func (s *Scope) checkTemplate(tx *rows.Tx, id protocol.TemplateID, d protocol.Definition) protocol.Problems {
	var problems protocol.Problems
	template.CheckKeys(d, &problems)
	d.Triggers, d.Workspace, d.Template = nil, nil, ""
	problems = append(problems, CheckDefinition(d)...)
	return append(problems, plan.CheckTemplate(s.svc.settings.Read(&tx.Reader).Settings, id, d)...)
}

func pruneVersions(tx *rows.Tx, id protocol.TemplateID, head *rows.Template) {
	oldest := protocol.TemplateRef{ID: id, Version: max(head.Latest-keptTemplateVersions+1, 0)}
	tx.Scan(fsm.Range{From: rows.TemplateVersions(id), To: rows.TemplateVersionKey(oldest)},
		func(key string, row fsm.Row) bool {
			var old protocol.Saved
			tx.Decode(key, row, &old)
			if !head.Needs(old.Version) {
				head.WasLive = slices.DeleteFunc(head.WasLive, func(version int) bool { return version == old.Version })
				tx.DeleteTemplateVersion(protocol.TemplateRef{ID: id, Version: old.Version})
			}
			return true
		})
}

// RollOut gives a version to a share of a template's agents, or makes it live. That is also how to roll back.
// It writes one row, however many agents there are, and wakes none.
func (s *Scope) RollOut(
	ctx context.Context, id protocol.TemplateID, rollout protocol.Rollout,
) (summary protocol.TemplateSummary, err error) {
	if err := s.authorizeTemplate(ctx, protocol.Definer, id); err != nil {
		return summary, err
	}
	percent := *cmp.Or(rollout.Percent, new(100.0))
	var problems protocol.Problems
	if rollout.Version < 1 {
		problems.Addf("version", "must be 1 or more")
	}
	if inRange := percent >= 0 && percent <= 100; !inRange {
		problems.Addf("percent", "must be from 0 to 100")
	}
	if err := problems.Err(); err != nil {
		return summary, err
	}
	ref := protocol.TemplateRef{ID: id, Version: rollout.Version}
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		var head rows.Template
		var saved rows.TemplateVersion
		found := tx.Load(rows.TemplateVersionKey(ref), &saved)
		exists := tx.Load(rows.TemplateKey(id), &head)
		switch {
		case exists == 0:
			return noSuchTemplate(id)
		case found == 0:
			return noSuchVersion(ref)
		case percent == 100:
			head.MakeLive(ref.Version)
		case head.Live == 0:
			return protocol.Errorf(protocol.Conflict, "percent: no version is live yet, for the other agents to get")
		case percent == 0 || ref.Version == head.Live:
			head.Canary = nil
		case head.Canary != nil && head.Canary.Version == ref.Version:
			head.Canary.Percent = percent
		default:
			live := protocol.TemplateRef{ID: id, Version: head.Live}
			before := [2]rows.RunTotals{tx.TemplateRuns(live), tx.TemplateRuns(ref)}
			head.Canary = &rows.Canary{Version: ref.Version, Percent: percent, Before: before}
		}
		tx.Save(rows.TemplateKey(id), head)
		s.audit(tx, eventlog.RolledOut, eventlog.Act{Template: &ref, Percent: &percent})
		// With no check on the count, defining agents cannot hold up a rollback.
		summary = summarizeTemplate(rows.NewReader(s.svc.store), id, head)
		return nil
	})
	if err != nil {
		return protocol.TemplateSummary{}, err
	}
	return summary, nil
}

func summarizeTemplate(r *rows.Reader, id protocol.TemplateID, head rows.Template) protocol.TemplateSummary {
	summary := protocol.TemplateSummary{ID: id, Latest: head.Latest, Live: head.Live, Agents: r.TemplateUsers(id)}
	if canary := head.Canary; canary != nil {
		summary.Rollout = &protocol.Rollout{Version: canary.Version, Percent: &canary.Percent}
	}
	return summary
}

// Template returns a template with one version's definition. For 0 that is the live one, or else the newest.
func (s *Scope) Template(ctx context.Context, id protocol.TemplateID, version int) (protocol.Template, error) {
	if err := s.authorizeTemplate(ctx, protocol.Reader, id); err != nil {
		return protocol.Template{}, err
	}
	return query(ctx, s, func(v view) (found protocol.Template, _ error) {
		var head rows.Template
		if v.Load(rows.TemplateKey(id), &head) == 0 {
			return found, noSuchTemplate(id)
		}
		var saved rows.TemplateVersion
		ref := protocol.TemplateRef{ID: id, Version: cmp.Or(version, head.Live, head.Latest)}
		if v.Load(rows.TemplateVersionKey(ref), &saved) == 0 {
			return found, noSuchVersion(ref)
		}
		found.TemplateSummary, found.Comparison = summarizeTemplate(v.Reader, id, head), v.compare(id, head)
		found.Version, found.Definition, found.WasLive = ref.Version, saved.Definition, head.WasLive
		found.MissingVars = v.MissingVars(id, saved.Definition)
		v.Scan(fsm.Prefix(rows.TemplateVersions(id)), func(key string, row fsm.Row) bool {
			var each protocol.Saved
			v.Decode(key, row, &each)
			found.Versions = append(found.Versions, each)
			return true
		})
		return found, nil
	})
}

// compare sums the runs of a rollout's two versions since it began.
func (v view) compare(id protocol.TemplateID, head rows.Template) (both []protocol.VersionRuns) {
	if head.Canary == nil {
		return nil
	}
	for i, version := range [2]int{head.Live, head.Canary.Version} {
		now, before := v.TemplateRuns(protocol.TemplateRef{ID: id, Version: version}), head.Canary.Before[i]
		spent := inDollars(turn.Spend{Tokens: now.Tokens - before.Tokens, MicroUSD: now.MicroUSD - before.MicroUSD})
		both = append(both, protocol.VersionRuns{
			Version: version, Runs: now.Runs - before.Runs, Failed: now.Failed - before.Failed,
			Tokens: spent.Tokens, USD: spent.USD, DurationMS: now.DurationMS - before.DurationMS,
		})
	}
	return both
}

// Templates lists those that the caller can reach.
func (s *Scope) Templates(ctx context.Context, page protocol.Page) (protocol.Templates, error) {
	if err := s.require(ctx, protocol.Reader); err != nil {
		return protocol.Templates{}, err
	}
	from, limit, err := parseKeyPage(page)
	if err != nil {
		return protocol.Templates{}, err
	}
	return query(ctx, s, func(v view) (protocol.Templates, error) {
		list := protocol.Templates{Templates: []protocol.TemplateSummary{}}
		keys := fsm.Prefix(rows.Templates + soleOrg(s.grant.Resources))
		keys.From = max(keys.From, rows.Templates+from)
		v.Scan(keys, func(key string, row fsm.Row) bool {
			switch id := protocol.TemplateID(key[len(rows.Templates):]); {
			case !s.grant.Reaches(id.Resource()):
			case len(list.Templates) == limit:
				list.Next = keyBookmark(string(id))
			default:
				var head rows.Template
				v.Decode(key, row, &head)
				list.Templates = append(list.Templates, summarizeTemplate(v.Reader, id, head))
			}
			return list.Next == nil
		})
		return list, nil
	})
}

// DeleteTemplate removes a template that no agent uses, with all its versions.
func (s *Scope) DeleteTemplate(ctx context.Context, id protocol.TemplateID) error {
	if err := s.authorizeTemplate(ctx, protocol.Definer, id); err != nil {
		return err
	}
	_, err := s.transact(ctx, func(tx *rows.Tx) error {
		var head rows.Template
		if tx.Load(rows.TemplateKey(id), &head) == 0 {
			return noSuchTemplate(id)
		}
		if users := tx.TemplateUsers(id); users > 0 {
			return protocol.Errorf(protocol.Conflict,
				"template %q is in use; first forget its agents (%d), or define them without it", string(id), users)
		}
		tx.DeleteTemplate(id)
		latest := protocol.TemplateRef{ID: id, Version: head.Latest}
		s.audit(tx, eventlog.DeletedTemplate, eventlog.Act{Template: &latest})
		return nil
	})
	return err
}
