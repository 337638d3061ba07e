package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// nginxConfig is one process that passes on each chunk as it comes, and does nothing else.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 16384; }
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s;
		location / { proxy_pass %s; proxy_http_version 1.1; proxy_buffering off; }
	}
}
`

// startNginx runs the nginx on PATH as a relay for upstream. If there is none, the error is exec.ErrNotFound.
func (b *bench) startNginx(ctx context.Context, upstream string) (_ relay, stop func(), _ error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return relay{}, nil, err
	}
	address, config := free.Addr().String(), filepath.Join(b.dir, "nginx.conf")
	free.Close()
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, address, upstream), 0o600); err != nil {
		return relay{}, nil, err
	}
	nginx := exec.Command("nginx", "-p", b.dir, "-c", config, "-e", "stderr")
	nginx.Stderr = os.Stderr
	if err := nginx.Start(); err != nil {
		return relay{}, nil, err
	}
	stop = func() {
		_ = nginx.Process.Kill() // it may have ended already
		_ = nginx.Wait()
	}
	if err := await(ctx, "nginx to listen", func() (bool, error) {
		socket, err := net.Dial("tcp", address)
		return err == nil && socket.Close() == nil, nil
	}); err != nil {
		stop()
		return relay{}, nil, err
	}
	open := func(ctx context.Context, n int) (streams []*bufio.Scanner, err error) {
		streams = make([]*bufio.Scanner, n)
		for i := 0; i < n && err == nil; i++ {
			reader := conn{ctx: ctx, address: address, patience: time.Minute}
			streams[i], err = reader.follow("/v1/chat/completions")
		}
		return streams, err
	}
	return relay{open: open, cpu: func() (time.Duration, error) { return cpuTime(nginx.Process.Pid) }}, stop, nil
}
