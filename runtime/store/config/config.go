// Package config reads the Settings document from the replica, and decodes each revision of it once.
//
// It is internal to Wardrik and may change in any release.
package config

import (
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Settings is the document at one revision, which is 0 until it is first saved. It is shared: never change it.
type Settings struct {
	protocol.Settings
	Revision fsm.Position
}

// Cache holds the revision that was read last. Its zero value is ready, and it is safe for concurrent use.
type Cache struct {
	last atomic.Pointer[Settings]
}

// Read returns the document as r sees it.
func (c *Cache) Read(r *rows.Reader) *Settings {
	if last := c.last.Load(); last != nil && last.Revision == r.Revision(rows.Settings) {
		return last
	}
	row := r.Get(rows.Settings)
	current := &Settings{Revision: row.Revision}
	r.Decode(rows.Settings, row, &current.Settings)
	if r.Err() == nil {
		c.last.Store(current)
	}
	return current
}

// OAuth is that part of Settings.
func (c *Cache) OAuth(r *rows.Reader) protocol.OAuth {
	if oauth := c.Read(r).OAuth; oauth != nil {
		return *oauth
	}
	return protocol.OAuth{}
}

// MCPServers is that part of Settings.
func (c *Cache) MCPServers(r *rows.Reader) map[string]protocol.Server { return c.Read(r).Servers }
