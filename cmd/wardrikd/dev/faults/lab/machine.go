//go:build linux

package lab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// Machine runs one node. Only URL and IsMember are for more than one goroutine.
type Machine struct {
	Name  string
	Place int

	lab       *Lab
	namespace namespace
	data      string
	member    atomic.Bool
	process   *loopback.Process // nil unless it should be running
	stopping  bool              // whether that process has been sent SIGTERM
}

// URL is where the node serves the API.
func (m *Machine) URL() string { return "http://" + Address(m.Place).String() + ":4747" }

// IsMember reports whether the machine belongs to the cluster.
func (m *Machine) IsMember() bool { return m.member.Load() }

// SetMember says whether it does.
func (m *Machine) SetMember(member bool) { m.member.Store(member) }

// Start runs the node, unless it has been started and not killed since.
func (m *Machine) Start() error {
	if m.process != nil {
		return nil
	}
	l := m.lab
	env := append([]string{"WARDRIK_KEY=" + l.key, "FAULTS_CLOCK=" + m.clockFile()}, l.Env...)
	args := append([]string{
		"serve", "--name", m.Name, "--data", m.data, "--bind", Address(m.Place).String(),
		"--join", l.joinList(), fmt.Sprint("--expect=", l.Nodes),
	}, l.Flags...)
	return m.namespace.do(func() (err error) {
		m.process, err = loopback.Start(m.logFile(), env, l.Binary, args...)
		return err
	})
}

// Kill is kill -9, and returns once the process is gone.
func (m *Machine) Kill() {
	if m.process != nil {
		m.process.Kill()
		m.process, m.stopping = nil, false
	}
}

// Stop sends SIGTERM. It reports false if the node is down, or has had one: a second would cut the first short.
func (m *Machine) Stop() bool {
	if m.process == nil || m.stopping {
		return false
	}
	m.stopping = true
	m.Signal(syscall.SIGTERM)
	return true
}

// Stopping reports whether the node has been told to stop.
func (m *Machine) Stopping() bool { return m.stopping }

// Signal does nothing if the node is down.
func (m *Machine) Signal(signal syscall.Signal) {
	if m.process != nil {
		_ = m.process.Signal(signal) // Exited tells if it is gone
	}
}

// Exited reports whether the node has ended without being killed, and how.
func (m *Machine) Exited() (code int, exited bool) {
	if m.process == nil {
		return 0, false
	}
	select {
	case <-m.process.Done():
		return m.process.ExitCode(), true
	default:
		return 0, false
	}
}

func (m *Machine) logFile() string { return m.data + ".log" }

// LastWords is the last line that the node printed.
func (m *Machine) LastWords() string {
	log, _ := os.ReadFile(m.logFile()) // with no log, there are none
	text := strings.TrimSpace(string(log))
	return text[strings.LastIndex(text, "\n")+1:]
}

func (m *Machine) clockFile() string { return m.data + ".clock" }

// SetClock makes the node's time of day wrong by offset, at once and across restarts.
func (m *Machine) SetClock(offset time.Duration) error {
	file, err := os.OpenFile(m.clockFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, offset), file.Close())
}
