package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// tutorialStep is a block of commands, and the block after it that has parts of their output, if there is one.
var tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)\n```)?")

func TestTheTutorial(t *testing.T) {
	c := newCluster(t)
	token, err := c.Form(c.ctx, "a")
	check(t, err)
	a, home := c.Node("a"), t.TempDir()
	data := filepath.Join(home, ".local", "share", "wardrik")
	check(t, os.MkdirAll(data, 0o700))
	check(t, os.WriteFile(filepath.Join(data, "token"), []byte(token), 0o600))
	programs := filepath.Dir(wardrikd) + ":" + os.Getenv("PATH")
	env := []string{"HOME=" + home, "WARDRIK_URL=" + a.URL(), "PATH=" + programs}

	follow := func(part string) {
		steps := tutorialStep.FindAllStringSubmatch(part, -1)
		if len(steps) == 0 {
			t.Fatal("a part of the tutorial has no commands")
		}
		for _, step := range steps {
			script := strings.ReplaceAll(step[1], "localhost:4747", a.HTTP)
			cmd := loopback.Command(c.ctx, env, "bash", "-e", "-c", script)
			cmd.Dir = home
			out, err := cmd.CombinedOutput()
			const runWaits = 7
			if err != nil && cmd.ProcessState.ExitCode() != runWaits {
				t.Fatalf("%s%v: %s", script, err, out)
			}
			contains(t, script, string(out), strings.Split(step[2], "\n")...)
		}
	}

	page, err := os.ReadFile("../../../docs/tutorial.md")
	check(t, err)
	before, after, _ := strings.Cut(string(page), "## Kill the node")
	follow(before)
	c.killAll()
	c.start(a)
	follow(after)
}
