package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// Caller says who the caller is, and what they may do.
func (s *Scope) Caller(ctx context.Context) (protocol.Caller, error) {
	return query(ctx, s, func(v view) (protocol.Caller, error) {
		caller := protocol.Caller{
			Principal: protocol.Ref{ID: s.grant.Principal},
			Roles:     append([]protocol.Role{}, s.grant.Roles...), Resources: append([]string{}, s.grant.Resources...),
		}
		var stored rows.Token
		if s.token.Key != "" && v.Load(s.token.Key, &stored) != 0 {
			caller.Token = &stored.Token
		}
		return caller, nil
	})
}

// Workers lists the workers that are connected to any node, and their tools.
func (s *Scope) Workers(ctx context.Context) ([]protocol.Fleet, error) {
	if err := s.authorizeOn(ctx, protocol.Reader, protocol.Deployment); err != nil {
		return nil, err
	}
	return query(ctx, s, func(view) ([]protocol.Fleet, error) { return s.svc.workers.Fleets() })
}

// Traffic returns the last half hour's turns and spend, from the memory of the nodes that answer.
func (s *Scope) Traffic(ctx context.Context) (protocol.Traffic, error) {
	if err := s.authorizeOn(ctx, protocol.Reader, protocol.Deployment); err != nil {
		return protocol.Traffic{}, err
	}
	if err := s.sync(ctx); err != nil {
		return protocol.Traffic{}, err
	}
	shares := askEach(ctx, s.svc.liveMembers(), s.svc.host.Traffic)
	return traffic.Join(wall.Now(), slices.Concat(shares...)), nil
}

func (svc *Service) liveMembers() []cluster.Member {
	return slices.DeleteFunc(svc.node.Roster().Members(), func(m cluster.Member) bool { return m.Incarnation == 0 })
}

// askEach asks the members at once. One that fails, or is slow, answers with the zero value.
func askEach[T any](
	ctx context.Context, members []cluster.Member, ask func(context.Context, cluster.Member) (T, error),
) []T {
	ctx, cancel := context.WithTimeout(ctx, censusPatience)
	defer cancel()
	answers := make([]T, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		if member.Incarnation != 0 {
			asking.Go(func() { answers[i], _ = ask(ctx, member) })
		}
	}
	asking.Wait()
	return answers
}

// Usage returns what an agent has spent, and how that stands against each of its budgets.
func (s *Scope) Usage(ctx context.Context, id protocol.AgentID) (protocol.Spending, error) {
	return readAgent(ctx, s, protocol.Target{Agent: id}, func(v view, c rows.Conversation) (protocol.Spending, error) {
		stack, err := plan.Stack(s.svc.settings.Read(v.Reader).Settings, id, v.Definition(c.Agent).Definition)
		if err != nil {
			return protocol.Spending{}, protocol.Errorf(protocol.Conflict,
				"the definition no longer fits Settings: %v", err)
		}
		now := wall.Now()
		spending := protocol.Spending{
			Today: inDollars(v.SpentToday(c.Agent, now)), Total: inDollars(v.SpentInAll(c.Agent)),
			Budgets: []protocol.BudgetUse{},
		}
		for _, budget := range stack.Budgets() {
			spending.Budgets = append(spending.Budgets, s.svc.budgetUse(v, c.Agent, budget))
		}
		return spending, nil
	})
}

func (v view) budgetUse(agent rows.Agent, now time.Time, budget policy.Budget) protocol.BudgetUse {
	use := protocol.BudgetUse{Per: budget.Per, Since: budget.PeriodStart(now)}
	if budget.MicroUSD != policy.NoLimit {
		use.USD = new(float64(budget.MicroUSD) / 1e6)
	}
	if budget.Tokens != policy.NoLimit {
		use.Tokens = &budget.Tokens
	}
	if budget.Per != policy.PerTurn {
		spend, grants := v.Used(agent, now, budget)
		use.Spent, use.Grants, use.Exhausted = new(inDollars(spend)), grants, budget.Spent(spend.Tokens,
			spend.MicroUSD, grants)
	}
	return use
}

func inDollars(spend turn.Spend) protocol.Spend {
	return protocol.Spend{Tokens: spend.Tokens, USD: float64(spend.MicroUSD) / 1e6}
}
