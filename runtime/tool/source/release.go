package source

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// Releaser is a Source that wants to know when nobody will check on a call's Handle again.
type Releaser interface {
	// Release stops the work, unless it has ended by itself. It is tried once, and may never come.
	Release(ctx context.Context, call Call, ended bool)
}

// Release tells the source of a call that its Handle is no longer waited on.
func (g *Registry) Release(ctx context.Context, call Call, ended bool) {
	if releaser, ok := g.sourceOf(call).(Releaser); ok {
		releaser.Release(ctx, call, ended)
	}
}

// sourceOf is the kind of source that offered a call's tool, whatever Settings has named since.
func (g *Registry) sourceOf(call Call) Source {
	name := tool.SourceOf(call.Name)
	if own := g.Builtin[name]; own != nil && (call.Relies.Builtin || tool.Reserved(name)) {
		return own
	}
	return g.Servers
}
