package server

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

const (
	exitGrace       = time.Second
	keptStderrBytes = 2 << 10
)

var errExited = errors.New("its process exited")

// child is a server's process, as a session.Pipe of lines. It has a process
// group of its own, since launchers such as npx leave the work to a grandchild.
type child struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	lines         *bufio.Scanner
	stderr        tail
	closing       chan struct{}
	gone          chan struct{} // closed once the whole group has been killed
}

func startChild(config protocol.Server, log *slog.Logger) (*child, error) {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()

	c := &child{
		stdin: stdin, stdout: stdout, lines: bufio.NewScanner(stdout),
		closing: make(chan struct{}), gone: make(chan struct{}),
	}
	c.lines.Buffer(nil, session.MaxMessageBytes)
	c.cmd = exec.Command(config.Command[0], config.Command[1:]...)
	c.cmd.Env = environment(config.Env)
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = theirStdin, theirStdout, &c.stderr
	c.cmd.SysProcAttr = childAttributes()
	c.cmd.WaitDelay = exitGrace

	started := make(chan error)
	go c.run(started, log)
	if err := <-started; err != nil {
		return nil, errors.Join(fmt.Errorf("start its command: %w", err), stdin.Close(), stdout.Close())
	}
	return c, nil
}

// environment is the little that any program needs, and what Settings adds.
func environment(extra map[string]string) []string {
	env := []string{} // nil would mean all of the node's
	for _, name := range []string{"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range extra {
		env = append(env, name+"="+value)
	}
	return env
}

// run starts the process and sees its group out.
func (c *child) run(started chan<- error, log *slog.Logger) {
	// Linux signals the child when the thread that started it ends, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.gone)
	if err := c.cmd.Start(); err != nil {
		started <- err
		return
	}
	release := watchGroup(c.cmd.Process.Pid)
	started <- nil
	err := c.cmd.Wait()
	c.signal(syscall.SIGKILL)
	release()
	select {
	case <-c.closing:
		if state := c.cmd.ProcessState; state == nil || state.ExitCode() <= 0 {
			return
		}
	default:
	}
	log.Warn("an MCP server's process exited", "error", err, "stderr", c.stderr.String())
}

// watchGroup adds a shell to the group that kills it all when this process
// dies, however it dies. Without a shell, as in a bare container, that is
// left to childAttributes and to the end of the child's input.
func watchGroup(group int) (release func()) {
	watcher := exec.Command("/bin/sh", "-c", "trap '' TERM; read _; kill -s KILL 0")
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	lifeline, err := watcher.StdinPipe()
	if err != nil || watcher.Start() != nil {
		return func() {}
	}
	return func() {
		_ = lifeline.Close()
		_ = watcher.Wait() // it ends by killing itself
	}
}

func (c *child) signal(signal syscall.Signal) {
	_ = syscall.Kill(-c.cmd.Process.Pid, signal) // the group may be empty by now
}

func (c *child) Read() ([]byte, error) {
	for c.lines.Scan() {
		if len(c.lines.Bytes()) > 0 {
			return c.lines.Bytes(), nil
		}
	}
	if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
		return nil, errTooLong
	}
	return nil, errExited
}

func (c *child) Write(message []byte) error {
	if err := c.stdin.SetWriteDeadline(time.Now().Add(session.CallTimeout)); err != nil {
		return errExited
	}
	if _, err := c.stdin.Write(append(message, '\n')); errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("its process stopped reading")
	} else if err != nil {
		return errExited
	}
	return nil
}

// Close ends the child's input, and then asks less and less nicely.
func (c *child) Close() {
	close(c.closing)
	_ = c.stdin.Close()
	defer c.stdout.Close()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-c.gone:
			return
		case <-time.After(exitGrace):
			c.signal(signal)
		}
	}
	<-c.gone
}

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if over := len(t.kept) - keptStderrBytes; over > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[over:])], true
	}
	return len(p), nil
}

// String returns whole lines only: half a secret could not be recognised.
func (t *tail) String() string {
	lines := t.kept
	if t.cut {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
	}
	return string(bytes.TrimSpace(lines))
}
