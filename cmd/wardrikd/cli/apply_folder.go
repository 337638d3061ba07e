package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/cli/document"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/plan/template"
)

// The kinds of thing that a folder holds. Each has a folder of its own inside it, named with the plural.
const (
	kindTemplate = "template"
	kindAgent    = "agent"
)

// resource is a template or an agent.
type resource struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// declared is a resource as its file has it.
type declared struct {
	resource
	definition protocol.Definition
	file       *document.Document
}

// folder is what `apply` reads.
type folder struct {
	files map[resource]*declared
	// owners has each org and person with a folder, under the kind whose folder that is in.
	owners map[resource]bool
}

// readFolder reports the problems of all the files together.
func readFolder(ctx context.Context, term console, dir string) (folder, error) {
	f := folder{files: map[resource]*declared{}, owners: map[resource]bool{}}
	if _, err := os.Stat(dir); err != nil {
		return f, failure(exitUsage, "%v", err)
	}
	var problems []error
	for _, kind := range []string{kindTemplate, kindAgent} {
		root := filepath.Join(dir, kind+"s")
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case name == "." && errors.Is(err, fs.ErrNotExist):
			case err != nil || name == ".":
				return err
			case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
				return fs.SkipDir
			case entry.IsDir():
				f.owners[resource{kind, name}] = true
			case !strings.HasPrefix(entry.Name(), ".") && !strings.EqualFold(path.Ext(name), ".md"):
				problems = append(problems, f.read(ctx, term, kind, root, name))
			}
			return nil
		})
		if err != nil {
			return f, failure(exitUsage, "%s: %v", root, err)
		}
	}
	if len(problems) == 0 && len(f.owners) == 0 {
		return f, failure(exitUsage,
			"%s has nothing to apply, such as templates/acme/triage.yaml or agents/acme/shop.yaml", dir)
	}
	return f, errors.Join(problems...)
}

// read refuses a file that it does not understand, since pruning would delete what that file was meant to declare.
func (f folder) read(ctx context.Context, term console, kind, root, name string) (err error) {
	place, extension := filepath.Join(root, filepath.FromSlash(name)), path.Ext(name)
	d := &declared{resource: resource{kind, strings.TrimSuffix(name, extension)}}
	invalidID := protocol.AgentID(d.ID).Validate()
	if kind == kindTemplate {
		invalidID = protocol.TemplateID(d.ID).Validate()
	}
	switch {
	case !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(extension)):
		return failure(exitUsage, "%s: must be a .yaml, .yml or .json file", place)
	case invalidID != nil:
		return failure(exitUsage, "%s: its path is its ID: %v", place, invalidID)
	case f.files[d.resource] != nil:
		return failure(exitUsage, "%s: the %s %s has another file too", place, kind, d.ID)
	}
	d.definition, d.file, err = readDocument[protocol.Definition](ctx, term, place)
	if err != nil {
		return err
	}
	d.definition = template.Normalize(d.definition)
	f.files[d.resource] = d
	problems := api.CheckDefinition(d.definition)
	if kind == kindTemplate {
		template.CheckKeys(d.definition, &problems)
	} else {
		f.owners[resource{kind, protocol.AgentID(d.ID).Owner()}] = true
	}
	return d.file.Locate(problems.Err())
}

// inOrder puts each file after those that it names: its template, its subagents and its mounts.
func (f folder) inOrder() (ordered []*declared) {
	seen := map[resource]bool{}
	var visit func(resource)
	visit = func(r resource) {
		d := f.files[r]
		if d == nil || seen[r] {
			return
		}
		seen[r] = true
		visit(resource{kindTemplate, string(d.definition.Template)})
		for _, child := range d.definition.Subagents {
			visit(resource{kindAgent, string(child.Agent)})
		}
		for _, mount := range orZero(d.definition.Workspace).Shared {
			visit(resource{kindAgent, string(mount.Agent)})
		}
		ordered = append(ordered, d)
	}
	templatesFirst := func(a, b resource) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.ID, b.ID))
	}
	for _, r := range slices.SortedFunc(maps.Keys(f.files), templatesFirst) {
		visit(r)
	}
	return ordered
}
