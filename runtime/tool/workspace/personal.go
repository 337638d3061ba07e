package workspace

import (
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// layer says how a call sees a workspace when memory has the scope sender: it writes only to its sender's
// personal folder, whose files stand in front of the common ones. No call sees a personal folder in any other way.
type layer struct {
	bySender bool
	// folder is "" unless bySender is set and the conversation has one sender.
	folder string
}

// layerIn is bound by the scope of the call's own agent, and by that of the agent whose files they are.
func (c Call) layerIn(r *rows.Reader, agent rows.Agent) (l layer) {
	l.bySender = c.Memory.BySender() || agent != c.Agent && r.Definition(agent).Memory.BySender()
	if l.bySender && c.Sole != "" {
		l.folder = rows.PersonalFolder(c.Sole)
	}
	return l
}

func isPersonal(path string) bool { return strings.HasPrefix(path+"/", rows.Personal) }

func checkToolPath(path string) error {
	if isPersonal(path) {
		return invalid("path: %s is kept for each sender's own memory", rows.Personal)
	}
	return CheckPath(path)
}

// forReading returns where the file is stored that a call knows by path.
func (l layer) forReading(r *rows.Reader, agent rows.Agent, path string) (string, error) {
	if l.folder != "" && r.Get(agent.File(l.folder+path)).Revision != 0 {
		return l.folder + path, checkToolPath(path)
	}
	return path, checkToolPath(path)
}

// forWriting returns where a call's write to path is stored.
func (l layer) forWriting(path string) (string, error) {
	if l.bySender && l.folder == "" {
		return "", invalid("memory is kept for each sender, and this conversation has several senders or none, " +
			"so it cannot change files")
	}
	return l.folder + path, checkToolPath(path)
}

// find returns the workspace and the stored path of the file that a call knows by path.
func (c Call) find(r *rows.Reader, path string) (rows.Agent, string, error) {
	mount, path, err := c.locate(r, path)
	if err == nil {
		path, err = c.layerIn(r, mount.Agent).forReading(r, mount.Agent, path)
	}
	return mount.Agent, path, err
}

// Text returns a file of short text, as the call's tools would see it.
func (c Call) Text(r *rows.Reader, path string) (string, rows.File, error) {
	agent, path, err := c.find(r, path)
	if err != nil {
		return "", rows.File{}, err
	}
	return Read(r, agent, path)
}

// visible visits the files of a tree that start with prefix, by the paths that the call knows them by.
func (c Call) visible(r *rows.Reader, t tree, prefix string, visit func(tree, protocol.File) (more bool)) {
	own, more := map[string]bool{}, true
	if folder := c.layerIn(r, t.agent).folder; folder != "" {
		List(r, t.agent, folder+prefix, "", func(file protocol.File) bool {
			file.Path = file.Path[len(folder):]
			own[file.Path] = true
			more = visit(tree{agent: t.agent, folder: t.folder, stored: folder}, file)
			return more
		})
	}
	List(r, t.agent, prefix, "", func(file protocol.File) bool {
		return more && (isPersonal(file.Path) || own[file.Path] || visit(t, file))
	})
}

// whoseFile names those whose erasure takes a file: all who have had a part in it, and the person whose folder it is in.
func whoseFile(path string, before, added []string) []string {
	names := slices.Concat(before, added)
	if folder, _ := rows.CutPersonal(path); folder != "" {
		names = append(names, access.PrincipalOf(rows.FolderAccount(folder)))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
