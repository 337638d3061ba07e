package rows

import (
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/template"
)

// Template is a template's head: the one row that says which version each of its agents gets. A run checks its
// revision as it starts, so changing it changes the whole fleet.
type Template struct {
	Latest int `json:"latest"`
	// Live is 0 while every version is a draft.
	Live   int     `json:"live,omitempty"`
	Canary *Canary `json:"canary,omitempty"`
	// WasLive is the way back: the versions that were live before, the last of them first.
	WasLive []int `json:"was_live,omitempty"`
}

// MakeLive gives a version to every agent. Going back drops the versions that it passes from WasLive, so that no later
// rollback returns to one that was given up.
func (t *Template) MakeLive(version int) {
	if at := slices.Index(t.WasLive, version); at >= 0 {
		t.WasLive = t.WasLive[at+1:]
	} else if t.Live != 0 && t.Live != version {
		t.WasLive = slices.Insert(t.WasLive, 0, t.Live)
	}
	t.Live, t.Canary = version, nil
}

// Needs reports whether agents get a version, or would after one rollback.
func (t Template) Needs(version int) bool {
	return version == t.Live || t.Canary != nil && version == t.Canary.Version || slices.Index(t.WasLive, version) == 0
}

// Canary is a rollout in progress.
type Canary struct {
	Version int     `json:"version"`
	Percent float64 `json:"percent"`
	// Before is the runs that the live version and this one already had, so that the same span of time is compared.
	Before [2]RunTotals `json:"before"`
}

// VersionFor returns the version that an agent gets.
func (t Template) VersionFor(id protocol.TemplateID, agent protocol.AgentID) int {
	if t.Canary != nil && template.InShare(id, agent, t.Canary.Percent) {
		return t.Canary.Version
	}
	return t.Live
}

// TemplateVersion never changes once it is saved.
type TemplateVersion struct {
	protocol.DefinitionVersion
	// Root means that its writer was the owner of everything.
	Root bool `json:"root,omitempty"`
	// Subagents has the life of each agent that its subagents name, by the entry's name.
	Subagents map[string]Agent `json:"subagents,omitempty"`
}

// DefinerReach holds, for an agent with a template, the patterns of the agents that its definer could message.
// Root's is absent.
func (a Agent) DefinerReach() string { return a.Definition() + "r" }

// BoundSubagents returns the agents that an agent may call, by the entry's name. Of its template's it gets only those
// that its own definer could have given it.
func (r *Reader) BoundSubagents(agent Agent) (bound map[string]Agent) {
	var own protocol.Definition
	r.Load(agent.Definition(), &own)
	if own.Template == "" || own.Subagents != nil {
		r.Load(agent.Subagents(), &bound)
		return bound
	}
	var head Template
	var base TemplateVersion
	r.Load(TemplateKey(own.Template), &head)
	ref := protocol.TemplateRef{ID: own.Template, Version: head.VersionFor(own.Template, agent.ID)}
	r.Load(TemplateVersionKey(ref), &base)
	reach := []string{"*"}
	r.Load(agent.DefinerReach(), &reach)
	maps.DeleteFunc(base.Subagents, func(_ string, child Agent) bool {
		return !access.MatchAny(reach, child.ID.Resource())
	})
	return base.Subagents
}

// TemplateKey holds a Template.
func TemplateKey(id protocol.TemplateID) string { return Templates + string(id) }

// TemplateVersions starts a template's versions, oldest first.
func TemplateVersions(id protocol.TemplateID) string { return templateVersions + string(id) + "\x00" }

// TemplateVersionKey holds a TemplateVersion.
func TemplateVersionKey(ref protocol.TemplateRef) string {
	return TemplateVersions(ref.ID) + number(uint64(ref.Version))
}

func templateRunsOf(id protocol.TemplateID) string { return templateRuns + string(id) + "\x00" }

func templateRunsKey(ref protocol.TemplateRef) string {
	return templateRunsOf(ref.ID) + number(uint64(ref.Version))
}

// TemplateUsers is how many agents name a template.
func (r *Reader) TemplateUsers(id protocol.TemplateID) int64 {
	return fsm.Counters(r.Get(templateUsers+string(id)).Value, 1)[0]
}

// maxCountedVars bounds the rows that defining an agent writes. One with more vars is taken to lack none.
const maxCountedVars = 100

// templateVar counts the agents that give a var for the template's instructions. With no name, it counts all those
// that take the instructions.
func templateVar(id protocol.TemplateID, name string) string {
	return templateUsers + string(id) + "\x00" + name
}

// CountTemplateUse notes that an agent's own keys change. Either may be zero.
func (tx *Tx) CountTemplateUse(from, to protocol.Definition) {
	changes := map[string]int64{}
	count := func(own protocol.Definition, change int64) {
		if own.Template == "" {
			return
		}
		changes[templateUsers+string(own.Template)] += change
		if own.Instructions != "" || len(own.Vars) > maxCountedVars {
			return
		}
		changes[templateVar(own.Template, "")] += change
		for name := range own.Vars {
			changes[templateVar(own.Template, name)] += change
		}
	}
	count(from, -1)
	count(to, 1)
	for key, change := range changes {
		if change != 0 {
			tx.Add(key, change)
		}
	}
}

// MissingVars says how many of a template's agents lack each var that a version needs, and reads none of them.
func (r *Reader) MissingVars(id protocol.TemplateID, version protocol.Definition) map[string]int64 {
	count := func(name string) int64 { return fsm.Counters(r.Get(templateVar(id, name)).Value, 1)[0] }
	missing, all := map[string]int64{}, count("")
	for _, name := range template.Needs(version) {
		if lacking := all - count(name); lacking > 0 {
			missing[name] = lacking
		}
	}
	return missing
}

// DeleteTemplateVersion removes one version, with its counters.
func (tx *Tx) DeleteTemplateVersion(ref protocol.TemplateRef) {
	tx.Delete(TemplateVersionKey(ref))
	tx.Delete(templateRunsKey(ref))
}

// DeleteTemplate removes all of a template's rows.
func (tx *Tx) DeleteTemplate(id protocol.TemplateID) {
	tx.Delete(TemplateKey(id))
	tx.Delete(templateUsers + string(id))
	tx.DeletePrefix(templateVar(id, ""))
	tx.DeletePrefix(TemplateVersions(id))
	tx.DeletePrefix(templateRunsOf(id))
}

// RunTotals sums the runs of a version that have ended.
type RunTotals struct {
	Runs       int64 `json:"runs"`
	Failed     int64 `json:"failed"`
	Tokens     int64 `json:"tokens"`
	MicroUSD   int64 `json:"micro_usd"`
	DurationMS int64 `json:"duration_ms"`
}

// TemplateRuns adds no check, since every run changes it.
func (r *Reader) TemplateRuns(ref protocol.TemplateRef) RunTotals {
	n := fsm.Counters(r.peek(templateRunsKey(ref)).Value, 5)
	return RunTotals{Runs: n[0], Failed: n[1], Tokens: n[2], MicroUSD: n[3], DurationMS: n[4]}
}

// CountTemplateRun adds a run that has ended to its version's totals, unless it has outlasted its template.
func (tx *Tx) CountTemplateRun(run turn.Record) {
	if run.Template == nil || tx.peek(TemplateKey(run.Template.ID)).Revision == 0 {
		return
	}
	var failed int64
	if run.Status == protocol.RunFailed {
		failed = 1
	}
	tokens := run.InputTokens + run.OutputTokens
	tx.Add(templateRunsKey(*run.Template), 1, failed, tokens, run.CostMicroUSD, *run.DurationMS)
}

// peek is Get with no check, for a row that changes too often to be depended on.
func (r *Reader) peek(key string) fsm.Row {
	row, err := r.from.Get(key)
	r.Fail(err)
	return row
}
