package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// usageKeys are the ways to group usage.
var usageKeys = map[string]func(rows.Usage) string{
	"owner":    func(u rows.Usage) string { return u.Agent.Owner() },
	"agent":    func(u rows.Usage) string { return string(u.Agent) },
	"model":    func(u rows.Usage) string { return u.Model },
	"day":      func(u rows.Usage) string { return u.Day.Format(time.DateOnly) },
	"template": func(u rows.Usage) string { return string(u.Template) },
}

// UsageReport sums what the selected agents used in a range of days, whether or not they still exist.
func (s *Scope) UsageReport(ctx context.Context, q protocol.UsageQuery) (protocol.UsageReport, error) {
	sel, err := s.selector(ctx, protocol.Reader, q.Selection)
	if err != nil {
		return protocol.UsageReport{}, err
	}
	var problems protocol.Problems
	first, last := parseDay("from", q.From, &problems), parseDay("to", q.To, &problems)
	if !last.IsZero() && last.Before(first) {
		problems.Addf("to", "must not be before from")
	}
	keyOf := usageKeys[cmp.Or(q.By, "owner")]
	if keyOf == nil {
		problems.Addf("by", "must be owner, agent, model, day or template")
	}
	from, limit, err := parseKeyPage(q.Page)
	if err = cmp.Or(problems.Err(), err, s.requireLevel(ctx, capability.Level2, "usage")); err != nil {
		return protocol.UsageReport{}, err
	}
	// The rows are in the order of the agents, so a page by agent reads only its own.
	byAgent, firstAgent := q.By == "agent", protocol.AgentID("")
	if byAgent {
		firstAgent = protocol.AgentID(from)
	}
	return query(ctx, s, func(v view) (protocol.UsageReport, error) {
		page := usagePage{limit: limit, sums: map[string]rows.Usage{}}
		for _, day := range v.UsageDays(first, last) {
			v.UsageOn(day, sel.prefix(), firstAgent, func(u rows.Usage) bool {
				key := keyOf(u)
				if page.next != "" && key >= page.next {
					return !byAgent
				}
				if key >= from && sel.includes(u.Agent) {
					page.add(key, u)
				}
				return ctx.Err() == nil
			})
		}
		return page.report(), ctx.Err()
	})
}

func parseDay(field, text string, problems *protocol.Problems) time.Time {
	day, err := time.Parse(time.DateOnly, text)
	if text != "" && err != nil {
		problems.Addf(field, "must be a date such as 2026-03-31, not %.40q", text)
	}
	return day
}

// usagePage sums the lowest keys that it is given, in bounded memory.
type usagePage struct {
	limit int
	sums  map[string]rows.Usage
	// next is the lowest key that has been left for a later page, if any has.
	next string
}

func (p *usagePage) add(key string, u rows.Usage) {
	sum := p.sums[key]
	p.sums[key] = rows.Usage{Spend: sum.Plus(u.Spend), Runs: sum.Runs + u.Runs}
	if len(p.sums) > 2*p.limit {
		p.trim()
	}
}

// trim drops the keys that do not fit, and returns the others in order.
func (p *usagePage) trim() []string {
	keys := slices.Sorted(maps.Keys(p.sums))
	if len(keys) <= p.limit {
		return keys
	}
	p.next = keys[p.limit]
	for _, key := range keys[p.limit:] {
		delete(p.sums, key)
	}
	return keys[:p.limit]
}

func (p *usagePage) report() protocol.UsageReport {
	report := protocol.UsageReport{Rows: []protocol.UsageRow{}}
	for _, key := range p.trim() {
		spent := inDollars(p.sums[key].Spend)
		report.Rows = append(report.Rows,
			protocol.UsageRow{Key: key, Tokens: spent.Tokens, USD: spent.USD, Runs: p.sums[key].Runs})
	}
	if p.next != "" {
		report.Next = keyBookmark(p.next)
	}
	return report
}

// SharedBudgets says how each shared budget stands, of those whose agents are all within the caller's reach.
func (s *Scope) SharedBudgets(ctx context.Context) ([]protocol.SharedBudget, error) {
	if err := s.require(ctx, protocol.Reader); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.SharedBudget, error) {
		current, list := s.svc.settings.Read(v.Reader).Settings, []protocol.SharedBudget{}
		for _, imposed := range current.Imposed {
			covered := access.Grant{Resources: imposed.Resources}
			if len(covered.Resources) == 0 {
				covered.Resources = []string{"*"}
			}
			if !imposed.Shared || !s.grant.Includes(covered) {
				continue
			}
			budget, err := plan.SharedBudget(current, imposed)
			if err != nil {
				return nil, err
			}
			list = append(list, protocol.SharedBudget{
				Resources: append([]string{}, imposed.Resources...),
				BudgetUse: s.svc.budgetUse(v, rows.Agent{}, budget),
			})
		}
		return list, nil
	})
}

// budgetUse adds what is reserved to the use of a shared budget.
func (svc *Service) budgetUse(v view, agent rows.Agent, budget policy.Budget) protocol.BudgetUse {
	use := v.budgetUse(agent, wall.Now(), budget)
	if budget.Pool != "" {
		use.Shared = true
		use.Reserved = new(inDollars(v.Reserved(budget.Pool, svc.node.Roster().Incarnations()).Spend))
	}
	return use
}

// keepImposedSpend stops an agent from escaping a budget of Settings by being forgotten and defined again.
func (s *Scope) keepImposedSpend(tx *rows.Tx, agent rows.Agent) {
	if s.svc.node.Level() < capability.Level2 {
		return
	}
	// Settings that do not compile let no agent run, and must not stop one from being forgotten.
	stack, err := plan.Stack(s.svc.settings.Read(&tx.Reader).Settings, agent.ID, protocol.Definition{})
	if err == nil {
		tx.CarryOver(agent, wall.Now(), stack.Budgets())
	}
}

// Conversations lists an agent's conversations: the main one, and then the others by name.
func (s *Scope) Conversations(
	ctx context.Context, agent protocol.AgentID, page protocol.Page,
) (protocol.Conversations, error) {
	from, limit, err := parseKeyPage(page)
	if err != nil {
		return protocol.Conversations{}, err
	}
	return readAgent(ctx, s, protocol.Target{Agent: agent},
		func(v view, main rows.Conversation) (list protocol.Conversations, _ error) {
			list.Conversations = []protocol.Summary{}
			add := func(c rows.Conversation, head rows.Head) bool {
				if len(list.Conversations) == limit {
					list.Next = keyBookmark(c.Name)
					return false
				}
				list.Conversations = append(list.Conversations, s.svc.listed(v, c, head))
				return true
			}
			if from == "" { // it is listed even if it has no head yet
				add(main, v.HeadOrDamaged(main))
			}
			keys := fsm.Prefix(main.Agent.Heads()).After(main.Head())
			keys.From = max(keys.From, main.Agent.Conversation(from).Head())
			v.Heads(main.Agent, keys, add)
			return list, nil
		})
}

// listed is a conversation as a row of a list. It has only its own spend, so that the rows add up.
func (svc *Service) listed(v view, c rows.Conversation, head rows.Head) protocol.Summary {
	summary := svc.summary(v, c, head)
	if svc.node.Level() >= capability.Level2 {
		summary.SpentToday = inDollars(head.Today.On(wall.Now()))
	}
	return summary
}
