//go:build linux

// Package lab is the machines of the fault suite: nodes of the built binary, each
// with a network namespace, a disk and a clock that can be made to fail.
//
// Namespaces and mounts have no names outside the run. The kernel removes them
// when its last process ends, however that happens, and no route leads out of them.
//
// It is internal to Wardrik and may change in any release.
package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	isolatedVariable = "FAULTS_ISOLATED"
	device           = "lab"
	// mtu is large because each packet costs the router two system calls.
	mtu = 16 << 10
)

// Isolate runs the program again with a network and mounts of its own, and exits
// as that does. In that second process, it returns nil.
func Isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return nil
	}
	runtime.LockOSThread() // the child dies with the thread that started it
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, unix.SIGTERM)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("make namespaces, which needs root or `unshare -r`: %w", err)
	}
	go func() { _ = cmd.Process.Signal(<-stop) }() // so that it tidies up; it may have ended already
	_ = cmd.Wait()                                 // the exit code says how it went
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// namespace is a thread in a network namespace of its own. What it starts is in there too.
type namespace chan func()

func newNamespace() (namespace, error) {
	ns := make(namespace)
	go func() {
		runtime.LockOSThread() // for good: no other goroutine may ever run here
		for job := range ns {
			job()
		}
	}()
	return ns, ns.do(func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) })
}

func (ns namespace) do(job func() error) error {
	result := make(chan error)
	ns <- func() { result <- job() }
	return <-result
}

// plug gives the thread's namespace an address on a /24, and returns the other end of its cable.
func plug(address netip.Addr) (*os.File, error) {
	cable, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	control, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, unix.Close(cable))
	}
	defer unix.Close(control)
	set := func(fd int, name string, request uint, fill func(*unix.Ifreq)) error {
		r, _ := unix.NewIfreq(name) // both names fit
		fill(r)
		return unix.IoctlIfreq(fd, request, r)
	}
	up := func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) }
	ip := func(ip []byte) func(*unix.Ifreq) { return func(r *unix.Ifreq) { _ = r.SetInet4Addr(ip) } }
	if err := errors.Join(
		set(cable, device, unix.TUNSETIFF, func(r *unix.Ifreq) { r.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI) }),
		set(control, device, unix.SIOCSIFMTU, func(r *unix.Ifreq) { r.SetUint32(mtu) }),
		set(control, device, unix.SIOCSIFADDR, ip(address.AsSlice())),
		set(control, device, unix.SIOCSIFNETMASK, ip([]byte{255, 255, 255, 0})),
		set(control, device, unix.SIOCSIFFLAGS, up),
		set(control, "lo", unix.SIOCSIFFLAGS, up),
	); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the network device: %w", err), unix.Close(cable))
	}
	return os.NewFile(uintptr(cable), device), nil
}
