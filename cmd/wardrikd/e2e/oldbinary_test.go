package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// firstRelease is the commit of the release that runs at capability level 1.
const firstRelease = "3693817"

// buildRelease returns the path of a commit's wardrikd, which it builds from git once and then keeps in the user's
// cache. It skips the test where the commit or its modules cannot be had, as in a shallow clone or offline.
// Call it before the test turns parallel, so that two never build at once.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	const repository = "../../.."
	if out, err := runIn(repository, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		t.Skipf("git has no commit %s: %v %s", commit, err, out)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	cache = filepath.Join(cache, "wardrik-test")
	binary := filepath.Join(cache, "wardrikd-"+commit+"-"+runtime.GOOS+"-"+runtime.GOARCH)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}

	// Built beside its place and then renamed, so that another run never finds half of it.
	check(t, os.MkdirAll(cache, 0o700))
	source, err := os.MkdirTemp(cache, "source-")
	check(t, err)
	defer os.RemoveAll(source)
	run := func(dir string, command ...string) {
		if out, err := runIn(dir, command...); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
	}
	run(repository, "git", "archive", "--output", filepath.Join(source, "source.tar"), commit)
	run(source, "tar", "-xf", "source.tar")
	if out, err := runIn(source, "go", "list", "-deps", "./cmd/wardrikd"); err != nil {
		t.Skipf("the modules of %s cannot be had: %v\n%s", commit, err, out[max(0, len(out)-500):])
	}
	run(source, "go", "build", "-buildvcs=false", "-o", "built", "./cmd/wardrikd")
	check(t, os.Rename(filepath.Join(source, "built"), binary))
	return binary
}

func runIn(dir string, command ...string) ([]byte, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	return cmd.CombinedOutput()
}
