package worker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const maxMerged = 256

// catalog is every offer in the cluster, at one version.
type catalog struct {
	version  fsm.Position
	scopes   map[string]fsm.Position // by key
	hosts    map[fsm.Position]*host  // by incarnation
	lists    map[string]*list        // by digest
	fleets   []*fleet                // oldest incarnation and socket first
	absences []absence

	mu     sync.Mutex
	merged map[string][]tool.Spec // by the digests of the lists that went into each
}

// host is an incarnation that has made offers.
type host struct {
	cluster.Member
	revision  fsm.Position
	digests   map[uint64]string   // by socket
	resources map[uint64][]string // by socket
	abouts    map[uint64]about    // by socket
}

// fleet is the sockets that offer the same tools to the same agents.
type fleet struct {
	resources  []string
	list       *list
	socketRefs []socketRef
}

// socketRef is where a socket is.
type socketRef struct {
	host   *host
	socket uint64
}

func newCatalog(version fsm.Position) *catalog {
	return &catalog{
		version: version, hosts: map[fsm.Position]*host{}, lists: map[string]*list{}, merged: map[string][]tool.Spec{},
		scopes: map[string]fsm.Position{},
	}
}

// Offered returns the tools that workers offer to agent, sorted by name, and a
// check that fails once the offers have changed. The caller must not change them.
func (h *Hub) Offered(agent protocol.AgentID) ([]tool.Spec, fsm.Check, error) {
	c, err := h.offers()
	if err != nil {
		return nil, fsm.Check{}, err
	}
	var lists []*list
	resource := agent.Resource()
	for _, f := range c.fleets {
		alive := func(s socketRef) bool { return !h.fenced(s.host.Member) }
		reaches := access.MatchAny(f.resources, resource)
		if reaches && !slices.Contains(lists, f.list) && slices.ContainsFunc(f.socketRefs, alive) {
			lists = append(lists, f.list)
		}
	}
	return c.merge(lists), fsm.Check{Key: versionKey, Revision: c.version}, nil
}

// merge returns the tools of all the lists. Of those with one name, the last
// list's description and schema stand, with the hints that hold for them all.
func (c *catalog) merge(lists []*list) []tool.Spec {
	switch len(lists) {
	case 0:
		return nil
	case 1:
		return slices.Clip(lists[0].specs)
	}
	var key strings.Builder
	for _, l := range lists {
		key.WriteString(l.digest)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if specs, ok := c.merged[key.String()]; ok {
		return specs
	}
	byName := map[string]tool.Spec{}
	for _, l := range lists {
		for _, spec := range l.specs {
			if earlier, ok := byName[spec.Name]; ok {
				spec.Hints = spec.Hints.Meet(earlier.Hints)
			}
			byName[spec.Name] = spec
		}
	}
	inOrder := func(a, b tool.Spec) int { return strings.Compare(a.Name, b.Name) }
	specs := slices.Clip(slices.SortedFunc(maps.Values(byName), inOrder))
	if len(c.merged) == maxMerged {
		clear(c.merged)
	}
	c.merged[key.String()] = specs
	return specs
}

// offers returns the catalog as the local replica has it now.
func (h *Hub) offers() (*catalog, error) {
	version, err := h.node.Store().Revision(versionKey)
	if err != nil {
		return nil, fmt.Errorf("read workers' offers: %w", err)
	}
	if c := h.catalog.Load(); c.version == version {
		return c, nil
	}
	h.loading.Lock()
	defer h.loading.Unlock()
	c := h.catalog.Load()
	if c.version == version {
		return c, nil
	}
	view := h.node.Store().View()
	defer view.Close()
	next, err := loadCatalog(view, c.lists)
	if err != nil {
		return nil, fmt.Errorf("read workers' offers: %w", err)
	}
	next.noteAbsences(c)
	h.catalog.Store(next)
	return next, nil
}

// loadCatalog reads every offer, and those lists that are not already known.
func loadCatalog(view fsm.Reader, known map[string]*list) (*catalog, error) {
	version, err := view.Get(versionKey)
	if err != nil {
		return nil, err
	}
	c := newCatalog(version.Revision)
	if err := c.loadScopes(view); err != nil {
		return nil, err
	}
	fleets := map[string]*fleet{} // by digest and resources
	return c, scan(view, hostPrefix, func(key string, row fsm.Row) error {
		var stored hostRow
		if err := decode(row.Value, &stored); err != nil {
			return err
		}
		member := cluster.Member{ID: stored.ID, Name: stored.Name, Incarnation: fsm.PositionOf(key)}
		host := &host{
			Member: member, revision: row.Revision, digests: map[uint64]string{}, resources: map[uint64][]string{},
			abouts: map[uint64]about{},
		}
		c.hosts[host.Incarnation] = host
		return scan(view, offerPrefix+host.Incarnation.Key(), func(key string, row fsm.Row) (err error) {
			var offer offerRow
			if err := decode(row.Value, &offer); err != nil {
				return err
			}
			alike := offer.Digest + strings.Join(offer.Resources, "\x00")
			f := fleets[alike]
			if f == nil {
				if f, err = c.addFleet(view, host, offer, known); err != nil {
					return err
				}
				fleets[alike] = f
			}
			f.socketRefs = append(f.socketRefs, socketRef{host, socketOf(key)})
			host.digests[socketOf(key)], host.resources[socketOf(key)] = f.list.digest, f.resources
			host.abouts[socketOf(key)] = offer.about
			return nil
		})
	})
}

func (c *catalog) addFleet(view fsm.Reader, host *host, offer offerRow, known map[string]*list) (*fleet, error) {
	l := cmp.Or(c.lists[offer.Digest], known[offer.Digest])
	if l == nil {
		row, err := view.Get(listKey(host.Incarnation, offer.Digest))
		if err != nil {
			return nil, err
		}
		var specs []tool.Spec
		if err := decode(row.Value, &specs); err != nil {
			return nil, err
		}
		l = newList(offer.Digest, specs)
	}
	f := &fleet{resources: offer.Resources, list: l}
	c.lists[offer.Digest], c.fleets = l, append(c.fleets, f)
	return f, nil
}

func scan(view fsm.Reader, prefix string, visit func(key string, row fsm.Row) error) (err error) {
	scanErr := view.Scan(fsm.Prefix(prefix), func(key string, row fsm.Row) bool {
		err = visit(key, row)
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

// fenced reports whether the local replica shows that incarnation as over, or not at all.
func (h *Hub) fenced(member cluster.Member) bool {
	if _, live := h.node.Roster().Live(member.Incarnation); live {
		return false
	}
	alive := member.Alive() // the roster may be a moment behind the store
	row, err := h.node.Store().Get(alive.Key)
	return err != nil || row.Revision != alive.Revision
}

// offering is the live sockets that offer one tool to one agent.
type offering struct {
	socketRefs []socketRef
	hints      tool.Hints // that hold for them all
	turn       *atomic.Uint64
}

func (h *Hub) offering(call tool.Call) (o offering, err error) {
	c, err := h.offers()
	if err != nil {
		return o, err
	}
	resource := call.Target.Agent.Resource()
	for _, f := range c.fleets {
		offered := f.list.byName[call.Name]
		if offered == nil || !access.MatchAny(f.resources, resource) {
			continue
		}
		for _, s := range f.socketRefs {
			if h.fenced(s.host.Member) {
				continue
			}
			if o.socketRefs == nil {
				o.hints, o.turn = offered.hints, &offered.turn
			}
			o.socketRefs, o.hints = append(o.socketRefs, s), o.hints.Meet(offered.hints)
		}
	}
	return o, nil
}
