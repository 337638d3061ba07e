package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// site is a private network that has no route to the test's own, and machines on it.
type site struct {
	t   *testing.T
	dir string
	// env has stand-ins for ssh and systemd on its path.
	env []string
	hub *machine
}

// machine stands in for a VM. It has its own network, host name, /etc, /usr/local/bin, /var/lib and /var/log.
type machine struct {
	*site
	dir    string
	holder *loopback.Process // keeps its namespaces in being
}

func newSite(t *testing.T, hubAddress string) *site {
	standins, err := filepath.Abs("testdata/standins")
	check(t, err)
	s := &site{t: t, dir: t.TempDir()}
	s.env = []string{"MACHINES=" + s.dir, "PATH=" + standins + ":/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	s.hub = s.boot("proxy", hubAddress)
	s.hub.run("ip link add lan type bridge && ip address add " + hubAddress + "/24 dev lan && ip link set lan up")
	return s
}

func (s *site) addMachine(name, address string) *machine {
	m := s.boot(name, address)
	s.hub.run(fmt.Sprintf("ip link add %s type veth peer name eth0 netns %d && ip link set %[1]s master lan up",
		name, m.holder.PID()))
	m.run("ip address add " + address + "/24 dev eth0 && ip link set eth0 up")
	return m
}

func (s *site) boot(name, address string) *machine {
	m := &machine{site: s, dir: filepath.Join(s.dir, address)}
	m.write("etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
	m.write("etc/group", "root:x:0:\nnogroup:x:65534:\n")
	const script = `set -e; cd "$1"; mkdir -p etc/systemd/system usr/local/bin var/lib var/log
		for dir in etc usr/local/bin var/lib var/log; do mount -n --bind $dir /$dir; done
		hostname "$2"; ip link set lo up; echo booted; exec sleep infinity`
	var err error
	m.holder, err = loopback.Start(filepath.Join(m.dir, "boot"), s.env, "unshare", "--net", "--mount", "--uts", "sh",
		"-c", script, "sh", m.dir, name)
	check(s.t, err)
	s.t.Cleanup(func() {
		m.killService()
		m.holder.Kill()
		if s.t.Failed() {
			s.t.Logf("machine %s:\n%s", name, m.read("var/log/journal"))
		}
	})
	eventually(s.t, name+" to boot", func() bool { return m.read("boot") != "" })
	equal(s.t, "booting "+name, m.read("boot"), "booted\n")
	m.write("pid", strconv.Itoa(m.holder.PID()))
	return m
}

// enter gives the arguments with which nsenter runs a command on the machine.
func (m *machine) enter(command string) []string {
	return []string{"--target", strconv.Itoa(m.holder.PID()), "--net", "--mount", "--uts", "sh", "-c", command}
}

func (m *machine) run(command string) string {
	m.t.Helper()
	out, err := loopback.Output(m.t.Context(), m.env, "nsenter", m.enter(command)...)
	check(m.t, err)
	return out
}

func (m *machine) write(path, text string) {
	path = filepath.Join(m.dir, path)
	check(m.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

// read gives nothing for a file that is not there.
func (m *machine) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(m.dir, path))
	return string(text)
}

// killService kills what the stand-in for systemd started, if that still runs.
func (m *machine) killService() {
	pid, err := strconv.Atoi(strings.TrimSpace(m.read("var/log/pid")))
	network := func(pid int) string {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
		return name
	}
	if err == nil && network(pid) != "" && network(pid) == network(m.holder.PID()) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have exited
	}
}

// dial connects to an IP address and port from the machine's network.
func (m *machine) dial(ctx context.Context, address string) (net.Conn, error) {
	join := func(pid int) error {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
		if err != nil {
			return err
		}
		defer namespace.Close()
		return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer home.Close()
	if err := join(m.holder.PID()); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return conn, errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}
