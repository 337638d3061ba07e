package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	demo := filepath.Join(t.TempDir(), "demo")
	check(t, loopback.Build(demo, "cmd/wardrikd/dev/demo"))

	t.Run("to the end, and staying up", func(t *testing.T) {
		t.Parallel()
		cmd, scratch := demoCommand(t, demo)
		cmd.Args = append(cmd.Args, "-stay")
		pipe, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		var out strings.Builder
		for lines := bufio.NewScanner(io.TeeReader(pipe, &out)); lines.Scan() &&
			!strings.Contains(lines.Text(), "Ctrl-C"); {
		}
		contains(t, "the demo", strings.Join(strings.Fields(out.String()), " "), "kill -9", "is void",
			"hands the refund to acme/billing", "Refunds made: 0", "Refunds made: 1", "/ui/")
		page, err := http.Get(regexp.MustCompile(`http://\S+/ui/`).FindString(out.String()))
		check(t, err)
		page.Body.Close()
		equal(t, "the dashboard's status", page.StatusCode, http.StatusOK)
		check(t, cmd.Process.Signal(os.Interrupt))
		_, _ = io.Copy(&out, pipe)
		_ = cmd.Wait()
		checkCleanedUp(t, out.String(), scratch)
	})

	t.Run("with a model", func(t *testing.T) {
		t.Parallel()
		fake := modeltest.New(t, supportAgent())
		cmd, scratch := demoCommand(t, demo)
		cmd.Env = append(append(cmd.Env, fake.Env()...), "MODEL="+claude)
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		check(t, err)
		contains(t, "the demo", strings.Join(strings.Fields(string(out)), " "), claude, "is void", "Done[2J.",
			"Refunds made: 1")
		checkCleanedUp(t, string(out), scratch)
	})

	t.Run("interrupted", func(t *testing.T) {
		t.Parallel()
		cmd, scratch := demoCommand(t, demo)
		pipe, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		var out strings.Builder
		for lines := bufio.NewScanner(io.TeeReader(pipe, &out)); lines.Scan() &&
			!strings.HasPrefix(lines.Text(), "2. "); {
		}
		check(t, cmd.Process.Signal(os.Interrupt))
		_, _ = io.Copy(&out, pipe)
		_ = cmd.Wait()
		equal(t, "exit code", cmd.ProcessState.ExitCode(), 130)
		checkCleanedUp(t, out.String(), scratch)
	})
}

// supportAgent plays the demo's model. Its first long answer never ends, and its last word tries to clear the screen.
func supportAgent() modeltest.Responder {
	// one word to the fake, which stalls after it, and many to the demo
	words := strings.Repeat("on\u00a0and\u00a0", 10)
	return modeltest.Script(
		modeltest.Reply{Text: "Hello."},
		modeltest.Reply{Text: words + " and on.", Fault: modeltest.Stall},
		modeltest.Reply{Text: "By van."},
		modeltest.Reply{Calls: []modeltest.Call{{
			Name: "subagents__billing", Arguments: `{"content": "Refund order A1: 40 dollars."}`,
		}}},
		modeltest.Reply{Calls: []modeltest.Call{{
			Name: "workers__refund", Arguments: `{"order": "A1", "dollars": 40}`,
		}}},
		modeltest.Reply{Text: "It is paid back."},
		modeltest.Reply{Text: "Done\x1b[2J."},
	)
}

func demoCommand(t *testing.T, demo string) (cmd *exec.Cmd, scratch string) {
	scratch = t.TempDir()
	return loopback.Command(t.Context(), []string{"TMPDIR=" + scratch}, demo, "-wardrikd", wardrikd), scratch
}

func checkCleanedUp(t *testing.T, out, scratch string) {
	t.Helper()
	left, err := os.ReadDir(scratch)
	check(t, err)
	equal(t, "files left", len(left), 0)
	pids := regexp.MustCompile(`process\s+(\d+)`).FindAllStringSubmatch(out, -1)
	equal(t, "the demo named its three processes", len(pids) >= 3, true)
	for _, match := range pids {
		pid, err := strconv.Atoi(match[1])
		check(t, err)
		equal(t, "looking for "+match[0], syscall.Kill(pid, 0), error(syscall.ESRCH))
	}
}
