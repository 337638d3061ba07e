package wardrik

import "runtime/debug"

const modulePath = "github.com/wardrikd/wardrik"

// Version is the release of Wardrik in this program, as the Go toolchain
// recorded it, or "devel" if it recorded none.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
