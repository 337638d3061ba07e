package serve

import (
	"log/slog"
	"net"
	"os"
	"strings"
	"time"
)

// tellSystemd sends assignments such as READY=1 by the protocol of sd_notify(3), if systemd listens for them.
func tellSystemd(logger *slog.Logger, assignments ...string) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	for i, assignment := range assignments { // a reason may quote another node
		assignments[i] = strings.ReplaceAll(assignment, "\n", " ")
	}
	conn, err := net.Dial("unixgram", socket)
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(5 * time.Second)) // the write reports a socket that is broken
		_, err = conn.Write([]byte(strings.Join(assignments, "\n")))
	}
	if err != nil {
		logger.Warn("could not notify systemd", "error", err)
	}
}
