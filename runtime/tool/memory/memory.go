// Package memory makes an agent's workspace its memory: it puts context files in prompts, searches the index of the
// files, has their passages embedded, and writes digests of quiet conversations.
//
// It is internal to Wardrik and may change in any release.
package memory

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// AtOnce is how many digests the leader writes at a time, and how many agents' files it indexes.
const AtOnce = 16

// Service is safe for concurrent use. Its fields are set once, before the first use.
type Service struct {
	Node     *cluster.Node
	Settings *config.Cache
	Plans    *plan.Cache
	Models   *gateway.Gateway
	Blobs    *blob.Store
	Room     *admit.Control
	Log      *slog.Logger
	// Reserve holds a model call back until its shared budgets have room. It is the router's ReserveAside.
	Reserve func(
		ctx context.Context, p *plan.Plan, name string, promptTokens int64, answer *model.Options,
	) (release func(), room bool)

	// indexing has the agents whose files this node is working through.
	indexing sync.Map
}

// commit reports whether build wrote anything. If so, this node's replica has it.
func (s *Service) commit(ctx context.Context, build func(*rows.Tx)) (wrote bool, err error) {
	position, err := store.Commit(ctx, s.Node, store.Transaction{
		SkipIfNoWrites: true, Await: true,
		Build: func(tx *rows.Tx) error {
			build(tx)
			return nil
		},
	})
	return position != 0, err
}

// read gives look a consistent view of the replica.
func (s *Service) read(look func(*rows.Reader)) error {
	view := s.Node.Store().View()
	defer view.Close()
	r := rows.NewReader(view)
	look(r)
	return r.Err()
}

// payer is an agent, with the budgets that its model calls outside any run count against.
type payer struct {
	agent rows.Agent
	plan  *plan.Plan
}

// payerOf fails r if it can make no plan.
func (s *Service) payerOf(r *rows.Reader, agent rows.Agent) payer {
	made, err := s.Plans.New(s.Settings.Read(r).Settings, agent.ID, r.Definition(agent), nil)
	r.Fail(err)
	return payer{agent, made}
}

// spent reports whether a budget leaves no room for a call. It adds no checks, since meters change all the time.
func (s *Service) spent(p payer) bool {
	r := rows.NewReader(s.Node.Store())
	return slices.ContainsFunc(p.plan.Policy.Budgets(), func(budget policy.Budget) bool {
		return budget.Per != policy.PerTurn && r.Spent(p.agent, wall.Now(), budget, turn.Spend{})
	})
}

// reserveEmbedding is Reserve for the embedding of some texts. It waits no longer than patience.
func (s *Service) reserveEmbedding(
	ctx context.Context, p payer, name string, texts []string, patience time.Duration,
) (release func(), room bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.Reserve(ctx, p.plan, name, int64(len(strings.Join(texts, " "))/turn.BytesPerToken+1), nil)
}

// charge counts one call of a model everywhere that a run's would be.
func (p payer) charge(tx *rows.Tx, name string, spend turn.Spend) {
	if spend == (turn.Spend{}) {
		return
	}
	now := wall.Now()
	if tx.Exists(p.agent) {
		tx.Charge(p.agent, now, spend)
	}
	tx.ChargeShared(p.plan.Policy.Budgets(), now, spend, 1)
	tx.CountUsage(rows.Usage{
		Day: now, Agent: p.agent.ID, Model: name, Template: p.plan.Pin.Definition.Template, Spend: spend,
	})
}

func spendOf(usage model.Usage, cost *protocol.Cost) turn.Spend {
	spend := turn.Spend{Tokens: usage.Input + usage.Output}
	if cost != nil {
		spend.MicroUSD = cost.MicroUSD
	}
	return spend
}
