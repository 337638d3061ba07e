package loopback

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Build compiles a program of this module to the file binary, as `make build` does.
func Build(binary, program string) error {
	cmd := exec.Command("go", "build", "-o", binary, "github.com/wardrikd/wardrik/"+program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", program, err, out)
	}
	return nil
}

// Command prepares a program that does not hear the terminal's Ctrl-C. It has only the variables in env,
// and the race detector's options.
func Command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.SysProcAttr = append([]string{}, env...), childAttributes()
	if options := os.Getenv("GORACE"); options != "" {
		cmd.Env = append(cmd.Env, "GORACE="+options)
	}
	return cmd
}

// Output runs a command to its end and returns what it printed, without the last newline.
func Output(ctx context.Context, env []string, program string, args ...string) (string, error) {
	out, err := Command(ctx, env, program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Process is a running or finished program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs a Command in the background, and appends all that it prints to the file log.
func Start(log string, env []string, program string, args ...string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &Process{cmd: Command(context.Background(), env, program, args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = file, file
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // ExitCode reports it
	}()
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode waits for the process to end. It is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}
