package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// isolate gives cmd a network of its own, from which no packet can leave.
func isolate(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	return cmd
}

func TestJoiningAnotherMachineWhileAdvertisingLoopback(t *testing.T) {
	c := newCluster(t)
	if err := isolate(c.command("", "version")).Run(); err != nil {
		t.Skipf("this user cannot make a network namespace: %v", err)
	}
	cmd := c.command(c.Key, "serve", "--data", t.TempDir(), "--http=0.0.0.0:4747", "--join=192.0.2.1:4749")
	refuses(t, isolate(cmd), "192.0.2.1", "--bind")
}
