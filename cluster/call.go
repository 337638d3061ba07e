package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
)

// The package's own calls are for a member rather than an incarnation, which keeps them apart from handlers.
const (
	methodCommit  = "commit"
	methodPledge  = "pledge"
	methodFounded = "founded"
	methodJoin    = "join"
	methodRemove  = "remove"
	methodSurvey  = "survey"

	methodCommitPlaced = "commit/2"
)

// A Handler answers one call, and may block. Its context ends when the caller gives up, the connection drops or the
// node closes. The caller receives only the text of its error.
type Handler func(ctx context.Context, request []byte) ([]byte, error)

// Handle registers a method for [Node.Call]. Call it before Start.
func (n *Node) Handle(method string, h Handler) { n.handlers[method] = h }

// HandleOperator registers a method for [CallAddress]. Call it before Start.
func (n *Node) HandleOperator(method string, h Handler) { n.operatorHandlers[method] = h }

// CallAddress calls the node at rpcAddr as a program that proves the key but is no member.
func CallAddress(ctx context.Context, keys keyring.Keyring, rpcAddr, method string, request []byte) ([]byte, error) {
	return channel.CallAddress(ctx, keys, rpcAddr, channel.Request{Method: method, Body: request})
}

// Call sends a request once to one incarnation of a member, which may be this node's. It fails as soon as the
// connection breaks or that incarnation is fenced. Unless the error is [ErrNotSent], the handler may have run.
func (n *Node) Call(ctx context.Context, to Member, method string, request []byte) ([]byte, error) {
	return n.call(ctx, to, channel.Request{Method: method, Body: request})
}

func (n *Node) call(ctx context.Context, to Member, r channel.Request) ([]byte, error) {
	roster, err := n.rosterWith(ctx, to.Incarnation)
	if err != nil {
		return nil, channel.NotSent(err)
	}
	ctx, cancel := within(ctx, roster.lives[to.Incarnation].ctx)
	defer cancel()
	r.Incarnation = uint64(to.Incarnation)
	if to.ID != n.self.ID {
		return n.channel.Call(ctx, to.ID, r)
	}
	reply, err := n.serve(ctx, r)
	if _, ran := err.(channel.HandlerError); ran && ctx.Err() != nil { //nolint:errorlint // serve never wraps it
		return nil, context.Cause(ctx)
	}
	return reply, err
}

// rosterWith returns a roster in which an incarnation is live. The other party may have learnt of it first.
func (n *Node) rosterWith(ctx context.Context, incarnation fsm.Position) (*Roster, error) {
	r := n.Roster()
	if r.revision < incarnation {
		if err := n.Await(ctx, incarnation); err != nil {
			return nil, err
		}
		r = n.Roster()
	}
	l, ok := r.lives[incarnation]
	if !ok {
		return nil, ErrFenced
	}
	return r, context.Cause(l.ctx)
}

func (n *Node) serve(ctx context.Context, r channel.Request) ([]byte, error) {
	h, err := n.handlerFor(ctx, r)
	if err == nil && h == nil {
		err = fmt.Errorf("node %s has no method %q", n.self.Name, r.Method)
	}
	if err != nil {
		return nil, channel.NotSent(err)
	}
	reply, err := h(withPartSender(ctx, r.Part), r.Body)
	if err != nil {
		// so that ErrNotSent from a call of its own is not taken for this one's
		return nil, channel.HandlerError(err.Error())
	}
	return reply, nil
}

func (n *Node) handlerFor(ctx context.Context, r channel.Request) (Handler, error) {
	switch {
	case r.Operator:
		return n.operatorHandlers[r.Method], nil
	case r.Incarnation == 0:
		return n.ownHandler(r.Method), nil
	}
	roster, err := n.rosterWith(ctx, fsm.Position(r.Incarnation))
	if err != nil {
		return nil, err
	}
	if roster.own == nil || roster.own.incarnation != fsm.Position(r.Incarnation) {
		return nil, ErrFenced
	}
	return n.handlers[r.Method], nil
}

func (n *Node) ownHandler(method string) Handler {
	switch method {
	case methodCommit, methodCommitPlaced:
		return n.serveCommit(method == methodCommitPlaced)
	case methodPledge:
		return inJSON(n.servePledge)
	case methodFounded:
		return inJSON(n.serveFounded)
	case methodJoin:
		return inJSON(n.serveJoin)
	case methodRemove:
		return inJSON(n.serveRemove)
	case methodLastWrite:
		return inJSON(n.serveLastWrite)
	case methodHash:
		return inJSON(n.serveHash)
	case methodSurvey:
		return inJSON(n.serveSurvey)
	}
	return nil
}

func inJSON[Request, Reply any](serve func(context.Context, Request) (Reply, error)) Handler {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// ask calls one of the package's own methods on a node, which may be this one.
func (n *Node) ask(ctx context.Context, id, method string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if r := (channel.Request{Method: method, Body: body}); id == n.self.ID {
		body, err = n.serve(ctx, r)
	} else {
		body, err = n.channel.Call(ctx, id, r)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// askLeader repeats a call, which must be safe to repeat, until a leader answers it.
func (n *Node) askLeader(ctx context.Context, method string, request, reply any) error {
	return n.withLeader(ctx, func(term *leaderTerm) error {
		ctx, cancel := within(ctx, term.ctx)
		defer cancel()
		return n.ask(ctx, term.leader, method, request, reply)
	})
}
