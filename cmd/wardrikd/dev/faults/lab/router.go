//go:build linux

package lab

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Host is the suite's own place on the network: that of clients, workers and the provider. Machines count from 1.
const Host = 0

// Address is that of a place. The range is set aside for tests.
func Address(place int) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 0, byte(10 + place)}) }

// Link is one direction between two places.
type Link struct{ From, To int }

// Harm is what happens to the packets on some links.
type Harm struct {
	Links []Link
	Loss  float64       // the share that is dropped
	Delay time.Duration // each is held for half of this to all of it, which also reorders them
}

// Router carries every packet between the namespaces. Doing that here, and not
// in the kernel, needs neither netem nor a firewall.
type Router struct {
	cables  []*os.File // by place
	harms   atomic.Pointer[[]*Harm]
	changes sync.Mutex
	running sync.WaitGroup
}

func newRouter(cables []*os.File) *Router {
	r := &Router{cables: cables}
	r.harms.Store(new([]*Harm))
	for from := range cables {
		r.running.Go(func() { r.forward(from) })
	}
	return r
}

// Inflict adds harm to whatever else the links suffer, until heal is called.
func (r *Router) Inflict(harm Harm) (heal func()) {
	r.change(func(harms []*Harm) []*Harm { return append(harms, &harm) })
	return func() {
		r.change(func(harms []*Harm) []*Harm {
			return slices.DeleteFunc(harms, func(h *Harm) bool { return h == &harm })
		})
	}
}

func (r *Router) change(edit func([]*Harm) []*Harm) {
	r.changes.Lock()
	defer r.changes.Unlock()
	r.harms.Store(new(edit(slices.Clone(*r.harms.Load()))))
}

func (r *Router) forward(from int) {
	const ipv4Header, lastOfDestination = 20, 19
	buffer := make([]byte, mtu)
	for {
		n, err := r.cables[from].Read(buffer)
		if err != nil {
			return
		}
		to := int(buffer[lastOfDestination]) - int(Address(Host).As4()[3])
		if n < ipv4Header || buffer[0]>>4 != 4 || to < 0 || to >= len(r.cables) {
			continue
		}
		// A packet that cannot be written is lost, as packets are.
		if delay, lost := r.fate(Link{from, to}); !lost && delay == 0 {
			_, _ = r.cables[to].Write(buffer[:n])
		} else if !lost {
			packet := bytes.Clone(buffer[:n])
			time.AfterFunc(delay, func() { _, _ = r.cables[to].Write(packet) })
		}
	}
}

func (r *Router) fate(link Link) (delay time.Duration, lost bool) {
	for _, harm := range *r.harms.Load() {
		if slices.Contains(harm.Links, link) {
			lost = lost || rand.Float64() < harm.Loss
			delay += harm.Delay/2 + rand.N(harm.Delay/2+1)
		}
	}
	return delay, lost
}

func (r *Router) close() {
	for _, cable := range r.cables {
		cable.Close()
	}
	r.running.Wait()
}
