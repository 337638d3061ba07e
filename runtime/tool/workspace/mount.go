package workspace

import (
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const maxMounts = 64

// The modes of a mount.
const (
	modeRead  = "read"
	modeWrite = "write"
)

// CheckMounts adds the problems that a definition's workspace has on any cluster.
func CheckMounts(w *protocol.Workspace, problems *protocol.Problems) {
	shared := sharedBy(w)
	if len(shared) > maxMounts {
		problems.Addf("workspace.shared", "has %d mounts, and the limit is %d", len(shared), maxMounts)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		if len(name) > protocol.MaxIDBytes || strings.Contains(name, "/") || CheckPath("folder/"+name) != nil {
			problems.Addf("workspace.shared", "%.64q must be usable as one segment of a path", name)
			continue
		}
		if err := shared[name].Agent.Validate(); err != nil {
			problems.Addf("workspace.shared."+name, "%v", err)
		}
		if mode := shared[name].Mode; mode != "" && mode != modeRead && mode != modeWrite {
			problems.Addf("workspace.shared."+name+".mode", "must be read or write")
		}
	}
}

// Bind ties each mount to the present life of its agent, so that whoever takes that
// ID after a forget shares nothing by it. definable says whose files the definer may share.
func Bind(tx *rows.Tx, agent rows.Agent, w *protocol.Workspace, definable func(protocol.AgentID) bool) error {
	shared, bound := sharedBy(w), map[string]rows.Mount{}
	var problems protocol.Problems
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		mount, path := shared[name], "workspace.shared."+name+".agent"
		switch other, created := tx.Agent(mount.Agent); {
		case mount.Agent == agent.ID:
			problems.Addf(path, "is the agent itself, which has its own files already")
		case created == 0 || !definable(mount.Agent):
			problems.Addf(path, "agent %q is not defined, or the caller is not its definer", string(mount.Agent))
		default:
			bound[name] = rows.Mount{Agent: other, Writable: mount.Mode == modeWrite}
		}
	}
	if len(bound) > 0 {
		tx.Save(agent.Mounts(), bound)
	} else {
		tx.Delete(agent.Mounts())
	}
	return problems.Err()
}

// Mounted returns the mode of each agent that is mounted now, and the folders of
// the mounts whose agents have been forgotten.
func Mounted(r *rows.Reader, agent rows.Agent) (modes map[protocol.AgentID]string, lost []string) {
	modes = map[protocol.AgentID]string{}
	bound := boundTo(r, agent)
	for _, name := range slices.Sorted(maps.Keys(bound)) {
		switch mount := bound[name]; {
		case !r.Exists(mount.Agent):
			lost = append(lost, folderOf(name))
		case mount.Writable:
			modes[mount.Agent.ID] = modeWrite
		case modes[mount.Agent.ID] == "":
			modes[mount.Agent.ID] = modeRead
		}
	}
	return modes, lost
}

func boundTo(r *rows.Reader, agent rows.Agent) (bound map[string]rows.Mount) {
	r.Load(agent.Mounts(), &bound)
	return bound
}

func sharedBy(w *protocol.Workspace) map[string]protocol.Mount {
	if w == nil {
		return nil
	}
	return w.Shared
}

func folderOf(mount string) string { return sharedFolder + "/" + mount + "/" }

// cutMount splits shared/mount/rest. Any other path has no mount.
func cutMount(path string) (mount, rest string) {
	if below, ok := strings.CutPrefix(path, sharedFolder+"/"); ok {
		mount, rest, _ = strings.Cut(below, "/")
		if mount != "" {
			return mount, rest
		}
	}
	return "", path
}

// mount returns what a call may do under a mount: no more than both its run's
// definition and the present one allow. So taking a mount away works at once, and
// pointing it elsewhere never changes what an approval runs.
func (c Call) mount(r *rows.Reader, name string) (rows.Mount, error) {
	pinned, known := sharedBy(c.Workspace)[name]
	bound := boundTo(r, c.Agent)[name]
	switch {
	case !known:
		return bound, invalid("path: there is no mount %.64q under %s/", name, sharedFolder)
	case bound.Agent.ID != pinned.Agent:
		return bound, invalid("path: %s is no longer mounted", folderOf(name))
	case !r.Exists(bound.Agent):
		return bound, invalid("path: the agent behind %s was forgotten; "+
			"this agent must be defined again to mount another", folderOf(name))
	}
	bound.Writable = bound.Writable && pinned.Mode == modeWrite
	return bound, nil
}

// locate returns the workspace that a path is in, and the path there.
func (c Call) locate(r *rows.Reader, path string) (rows.Mount, string, error) {
	name, rest := cutMount(path)
	if name == "" {
		return rows.Mount{Agent: c.Agent, Writable: true}, path, nil
	}
	mount, err := c.mount(r, name)
	return mount, rest, err
}
