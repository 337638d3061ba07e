package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// operator prepares a command as a person with WARDRIK_URL and WARDRIK_TOKEN types it.
func (c *cluster) operator(args ...string) *exec.Cmd {
	var urls []string
	for _, n := range c.Nodes {
		urls = append(urls, n.URL())
	}
	return loopback.Command(c.ctx, []string{"WARDRIK_URL=" + strings.Join(urls, ","), "WARDRIK_TOKEN=" + c.token},
		wardrikd, args...)
}

func (c *cluster) try(args ...string) (code int, printed string) {
	cmd := c.operator(args...)
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func (c *cluster) exits(want int, args ...string) string {
	c.t.Helper()
	code, printed := c.try(args...)
	equal(c.t, "the exit code of "+strings.Join(args, " ")+", after\n"+printed, code, want)
	return printed
}

func TestCommandsThroughABadNight(t *testing.T) {
	c := newCluster(t).form()
	a, b := c.Node("a"), c.Node("b")
	eventually(t, "a healthy cluster", func() bool { code, _ := c.try("status"); return code == 0 })
	c.exits(0, "agent", "define", "acme/notes", "--model", echo)
	c.exits(0, "agent", "move", "acme/notes", "b")

	// One chat outlasts the drain of its agent's node and the death of its own.
	chat := c.operator("chat", "acme/notes")
	keys, err := chat.StdinPipe()
	check(t, err)
	screen, err := chat.StdoutPipe()
	check(t, err)
	check(t, chat.Start())
	answers := bufio.NewReader(screen)
	say := func(line string) {
		t.Helper()
		_, err := io.WriteString(keys, line+"\n")
		check(t, err)
		answer, err := answers.ReadString('\n')
		check(t, err)
		equal(t, "the answer", answer, line+"\n")
	}
	say("before the drain")
	contains(t, "the drain", c.exits(0, "node", "drain", "b"), "0 conversations left", "b is empty")
	equal(t, "agents on b", c.exits(0, "agent", "list", "--node", "b"), "There are no such agents.\n")
	c.exits(0, "node", "undrain", "b")
	a.Kill()
	say("after the crash")
	check(t, chat.Process.Signal(syscall.SIGINT))
	_ = chat.Wait()
	equal(t, "the exit code after SIGINT", chat.ProcessState.ExitCode(), 130)

	eventually(t, "status to miss a", func() bool {
		code, printed := c.try("status")
		return code == 6 && strings.Contains(printed, "a is down") && strings.Contains(printed, "One more failure")
	})
	c.exits(2, "node", "remove", "a")
	contains(t, "the refusal", c.exits(1, "node", "remove", "b", "--yes"), "quorum")

	b.Kill()
	eventually(t, "status to miss the quorum", func() bool {
		code, printed := c.try("status")
		return code == 3 && strings.Contains(printed, "c is not ready") &&
			strings.Contains(printed, b.URL()+" does not answer")
	})
	c.Node("c").Kill()
	refuses(t, c.operator("status"), a.URL(), b.URL(), "connection refused")
	contains(t, "the refusal", c.exits(3, "agent", "list"), a.URL())
}
