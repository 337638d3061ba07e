//go:build linux

package work

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// defineAndRead shares one definition with its fellows. They move on to another
// every few seconds, which keeps each search for a linearization short.
func (a *actor) defineAndRead() {
	for a.pause(30 * time.Millisecond) {
		agent := fmt.Sprint("register", int(a.recorder.Now()/(10*time.Second)))
		if a.chance(40) {
			a.try(a.define(agent, protocol.Definition{Model: echoModel}))
		}
		var view protocol.DefinitionView
		op := a.attempt(get(agentPath(agent, "/definition"), &view))
		op.Kind, op.Agent, op.Value = history.Read, agent, view.Definition.Instructions
		a.record(op)
	}
}

// revokeTokens uses each token before, while and after it is revoked.
func (a *actor) revokeTokens() {
	user := a.actor(a.ctx, a.name+"u")
	for a.pause(100 * time.Millisecond) {
		name := a.unique()
		var issued protocol.IssuedToken
		mint := write(history.Op{Kind: history.Mint, Key: name}, http.MethodPost, "/v1/tokens",
			protocol.TokenRequest{Name: name, Roles: []protocol.Role{protocol.Reader}, Resources: []string{"*"}})
		mint.answer = &issued
		if a.try(mint).Outcome != history.OK {
			continue
		}
		use := get("/v1/events/head", nil)
		use.Kind, use.Key, use.header = history.Use, name, http.Header{"Authorization": {"Bearer " + issued.Secret}}
		a.try(use)
		used := make(chan history.Op)
		go func() { used <- user.try(use) }()
		a.sendUntilAnswered(write(history.Op{Kind: history.Revoke, Key: name}, http.MethodDelete,
			"/v1/tokens/"+issued.Token.ID, nil))
		a.try(use)
		a.try(use)
		<-used
	}
}

// storeSecrets makes writes that depend on no row. Only the store's memory of
// commands keeps one that a node resends from being applied twice.
func (a *actor) storeSecrets() {
	for a.pause(20 * time.Millisecond) {
		a.storeSecret(strings.ToUpper(a.unique()))
	}
}

// storeSecret tries once. The value is the name.
func (a *actor) storeSecret(name string) bool {
	r := write(history.Op{Kind: history.Store, Key: name}, http.MethodPut, "/v1/secrets/"+name,
		map[string]string{"value": name})
	return a.try(r).Outcome == history.OK
}

func (a *actor) drainNodes() {
	for a.pause(12 * time.Second) {
		node := a.node()
		a.try(write(history.Op{Kind: "drain", Key: node.Name}, http.MethodPost, nodePath(node, "/drain"), nil))
		a.pause(2 * time.Second)
		a.undrain(node)
	}
}

func (a *actor) undrain(node *lab.Machine) {
	a.sendUntilAnswered(write(history.Op{Kind: "undrain", Key: node.Name}, http.MethodDelete, nodePath(node, "/drain"),
		nil))
}

func nodePath(node *lab.Machine, suffix string) string {
	return "/v1/deployment/nodes/" + node.Name + suffix
}
