// Package template makes one definition of an agent's own keys, its template's and its vars. It does no I/O.
//
// It is internal to Wardrik and may change in any release.
package template

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

const varName = `[\pL_][\pL\pN_-]*`

var (
	placeholder = regexp.MustCompile(`\{\{ *(` + varName + `) *\}\}`)
	validName   = regexp.MustCompile(`^` + varName + `$`)
)

// Apply returns what an agent follows. Each key that it sets replaces the template's whole key, except that the
// template's vars are defaults. base is zero for an agent with no template.
func Apply(base, own protocol.Definition) (protocol.Definition, protocol.Problems) {
	if own.Template == "" && own.Vars == nil {
		return own, nil
	}
	merged := own
	from, to := reflect.ValueOf(base), reflect.ValueOf(&merged).Elem()
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	vars := map[string]string{}
	maps.Copy(vars, base.Vars)
	maps.Copy(vars, own.Vars)
	var problems protocol.Problems
	merged.Instructions, merged.Vars = fill(merged.Instructions, vars, &problems), nil
	return merged, problems
}

// fill makes one pass, so that a var's text is never read as a template.
func fill(instructions string, vars map[string]string, problems *protocol.Problems) string {
	missing, size := map[string]bool{}, len(instructions)
	filled := placeholder.ReplaceAllStringFunc(instructions, func(match string) string {
		name := placeholder.FindStringSubmatch(match)[1]
		text, given := vars[name]
		if !given {
			missing[name] = true
		}
		size += len(text) - len(match)
		if !given || size > protocol.MaxDefinitionBytes {
			return match
		}
		return text
	})
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		problems.Addf("vars."+name, "is required, since the instructions have {{%s}}", name)
	}
	if size > protocol.MaxDefinitionBytes {
		problems.Addf("vars", "make the instructions %d bytes, and the limit is %d", size, protocol.MaxDefinitionBytes)
	}
	return filled
}

// Needs names the vars that a template's instructions use, and for which it has no default.
func Needs(base protocol.Definition) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(base.Instructions, -1) {
		if _, given := base.Vars[match[1]]; !given {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Normalize drops the empty lists and maps of a definition that has no template's keys to replace with them.
func Normalize(d protocol.Definition) protocol.Definition {
	if d.Template != "" {
		return d
	}
	vars := d.Vars // even an empty one says that braces are not plain text
	for _, field := range reflect.ValueOf(&d).Elem().Fields() {
		if kind := field.Kind(); (kind == reflect.Slice || kind == reflect.Map) && field.Len() == 0 {
			field.SetZero()
		}
	}
	d.Vars = vars
	return d
}

// CheckVars adds the names that no placeholder could have.
func CheckVars(vars map[string]string, problems *protocol.Problems) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !validName.MatchString(name) {
			problems.Addf("vars", `the name %.64q must be a letter or "_", and then letters, digits, "_" or "-"`, name)
		}
	}
}

// CheckKeys adds the keys of a template that only an agent may have.
func CheckKeys(d protocol.Definition, problems *protocol.Problems) {
	const rule = "belongs in an agent's own definition, not in a template"
	if len(d.Triggers) > 0 {
		problems.Addf("triggers", rule)
	}
	if d.Workspace != nil {
		problems.Addf("workspace", rule)
	}
	if d.Template != "" {
		problems.Addf("template", rule)
	}
}

// Serves reports whether an agent is in a template's org.
func Serves(id protocol.TemplateID, agent protocol.AgentID) bool {
	return id.Owner() == cmp.Or(agent.Org(), protocol.Deployment)
}

// InShare reports whether an agent is among that percentage of a template's. Every node must agree on this, in every
// release. An agent's place is fixed, so a larger share includes a smaller one.
func InShare(id protocol.TemplateID, agent protocol.AgentID, percent float64) bool {
	const places = 1_000_000
	sum := sha256.Sum256([]byte(string(id) + "\x00" + string(agent)))
	return float64(binary.BigEndian.Uint64(sum[:])%places) < percent*(places/100)
}
