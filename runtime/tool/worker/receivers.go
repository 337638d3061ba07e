package worker

import (
	"context"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
)

const (
	methodReceiver = "worker.receiver"

	// rememberedCalls is how many of its latest calls a node can name the worker of, at least.
	rememberedCalls  = 8192
	receiverPatience = 2 * time.Second
)

// receivers remembers who got the latest calls on this node's sockets. A deferral commits
// its worker's principal, but the result may come first, or the deferral be lost with its owner.
type receivers struct {
	mu           sync.Mutex
	newer, older map[string]string // principals, by call
}

func (r *receivers) add(call, principal string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newer == nil || len(r.newer) == rememberedCalls {
		r.newer, r.older = map[string]string{}, r.newer
	}
	r.newer[call] = principal
}

func (r *receivers) of(call string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if principal, ok := r.newer[call]; ok {
		return principal
	}
	return r.older[call]
}

// Receivers asks every node for the principal of the worker to which it lately sent a call.
func (h *Hub) Receivers(ctx context.Context, call string) (principals []string) {
	ctx, cancel := context.WithTimeout(ctx, receiverPatience)
	defer cancel()
	members := h.node.Roster().Members()
	answers := make([]string, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { answers[i] = h.receiverOn(ctx, member, call) })
	}
	asking.Wait()
	for _, principal := range answers {
		if principal != "" {
			principals = append(principals, principal)
		}
	}
	return principals
}

func (h *Hub) receiverOn(ctx context.Context, member cluster.Member, call string) string {
	switch {
	case member.ID == h.node.ID():
		return h.receivers.of(call)
	case member.Incarnation == 0:
		return ""
	}
	answer, _ := h.node.Call(ctx, member, methodReceiver, []byte(call)) // a silent node vouches for nobody
	return string(answer)
}

func (h *Hub) handleReceiver(_ context.Context, call []byte) ([]byte, error) {
	return []byte(h.receivers.of(string(call))), nil
}
