package consensus

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// snapshotTooSoon is Raft's error while a change of members has yet to be applied. The next try succeeds.
const snapshotTooSoon = "cannot take snapshot now"

// raftLogger sends Raft's log to slog. Elections and unreachable peers go to the debug level, because the node
// reports each once and by name. Any other error is logged at most once a minute.
type raftLogger struct {
	hclog.Logger // discards what is not overridden
	to           *slog.Logger
	lastLogged   *sync.Map // by message
}

func newRaftLogger(to *slog.Logger) raftLogger {
	return raftLogger{hclog.NewNullLogger(), to, new(sync.Map)}
}

func (l raftLogger) Info(msg string, args ...any) { l.log(slog.LevelDebug, msg, args) }
func (l raftLogger) Warn(msg string, args ...any) { l.log(slog.LevelDebug, msg, args) }

func (l raftLogger) Error(msg string, args ...any) {
	routine := slices.Contains([]string{
		"failed to heartbeat to", "failed to appendEntries to", "failed to make requestVote RPC",
		"failed to decode incoming command", "failed to flush response", "failed to accept connection",
		"peer has newer term, stopping replication", "failed to get log", "failed to send snapshot to",
	}, msg) || strings.Contains(fmt.Sprint(args...), snapshotTooSoon)
	if last, ok := l.lastLogged.Load(msg); routine || ok && time.Since(last.(time.Time)) < time.Minute {
		l.log(slog.LevelDebug, msg, args)
		return
	}
	l.lastLogged.Store(msg, time.Now())
	l.log(slog.LevelError, msg, args)
}

func (l raftLogger) log(level slog.Level, msg string, args []any) {
	if !l.to.Enabled(context.Background(), level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprint(arg)
	}
	l.to.Log(context.Background(), level, "raft: "+msg, texts...)
}
