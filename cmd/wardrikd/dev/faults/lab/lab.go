//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// Config describes a lab.
type Config struct {
	Binary, Dir string
	Nodes       int
	Flags       []string // further flags for every node
	Env         []string // further variables for every node
	// SmallDisks puts each node's data in memory, on a file system that can be filled.
	SmallDisks bool
}

// Lab is the machines of a cluster, and one spare.
type Lab struct {
	Config
	Machines []*Machine
	Router   *Router

	key string
}

// New makes the machines and their network, and starts nothing. The process must be [Isolate]d.
func New(cfg Config) (*Lab, error) {
	l := &Lab{Config: cfg, key: keyring.Generate()}
	own, err := plug(Address(Host))
	if err != nil {
		return nil, err
	}
	cables := []*os.File{own}
	for place := 1; place <= cfg.Nodes+1; place++ {
		m := &Machine{Name: fmt.Sprint("n", place), Place: place, lab: l}
		m.data = filepath.Join(cfg.Dir, m.Name)
		if m.namespace, err = newNamespace(); err != nil {
			return nil, err
		}
		if err := errors.Join(m.makeDisk(), m.SetClock(0), m.namespace.do(func() error {
			cable, err := plug(Address(place))
			cables = append(cables, cable)
			return err
		})); err != nil {
			return nil, err
		}
		l.Machines = append(l.Machines, m)
	}
	l.Router = newRouter(cables)
	return l, nil
}

// Form starts all but the spare, and returns a root token once they are a cluster.
func (l *Lab) Form(ctx context.Context) (token string, err error) {
	for _, m := range l.Machines[:l.Nodes] {
		m.SetMember(true)
		if err := m.Start(); err != nil {
			return "", err
		}
	}
	err = Await(ctx, "a root token", func() (err error) {
		token, err = loopback.Output(ctx, []string{"WARDRIK_KEY=" + l.key}, l.Binary, "token", "bootstrap", "--bind",
			Address(1).String())
		return err
	})
	return token, err
}

// Members are the machines that belong to the cluster, whether or not they run.
func (l *Lab) Members() (members []*Machine) {
	for _, m := range l.Machines {
		if m.IsMember() {
			members = append(members, m)
		}
	}
	return members
}

func (l *Lab) joinList() string {
	var addresses []string
	for _, m := range l.Machines {
		addresses = append(addresses, Address(m.Place).String())
	}
	return strings.Join(addresses, ",")
}

// Close ends every node, and leaves only their logs.
func (l *Lab) Close() (err error) {
	for _, m := range l.Machines {
		m.Kill()
		close(m.namespace)
		err = errors.Join(err, m.removeDisk(), os.Remove(m.clockFile()))
	}
	l.Router.close()
	return err
}
