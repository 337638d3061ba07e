package tool

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const (
	maxShownName = 64
	separator    = "__"
)

// shownNames returns the name under which a model sees each tool. A name
// depends on that tool alone, unless another is named for this one's digest.
func shownNames(specs []Spec) []string {
	names := make([]string, len(specs))
	taken := make(map[string]bool, len(specs))
	for i, spec := range specs {
		if name, plain := joinName(spec); plain {
			names[i], taken[name] = name, true
		}
	}
	for i, spec := range specs {
		for salt := 0; names[i] == ""; salt++ {
			if name := digestName(spec, salt); !taken[name] {
				names[i], taken[name] = name, true
			}
		}
	}
	return names
}

// joinName turns source/tool into source__tool. The result is plain if every
// provider accepts it and no other real name could have led to it.
func joinName(spec Spec) (name string, plain bool) {
	source, name, _ := strings.Cut(spec.Name, "/")
	if TraitsOf(spec.Name, spec.Hints).ShortName {
		plain = name != "" && !strings.Contains(name, separator)
	} else {
		plain = name != ""
		name = source + separator + name
		plain = plain && strings.Index(name, separator) == len(source)
	}
	return name, plain && len(name) <= maxShownName && strings.Map(showable, name) == name
}

// digestName is as much of the joined name as fits before a digest of the real one.
func digestName(spec Spec, salt int) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s", salt, spec.Name))
	suffix := fmt.Sprintf("_%x", digest[:4])
	name, _ := joinName(spec)
	name = strings.Map(showable, name)
	return name[:min(len(name), maxShownName-len(suffix))] + suffix
}

func showable(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
