package fsm

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// BenchmarkApply applies, on a real disk, commands shaped like a conversation's step: five checks, three of them on
// rows that every command reads, and eight small puts. One operation is one command.
func BenchmarkApply(b *testing.B) {
	const perEntry, conversations = 16, 1024
	s, err := Open(b.TempDir(), Options{})
	must(b, err)
	defer s.Close()
	r := &replica{Store: s, t: b, now: time.Now()}
	hot := r.put("node", "n", "settings", "s", "token", "t")

	random, payload := rand.NewChaCha8([32]byte{}), make([]byte, 100)
	heads := make([]Position, conversations)
	step := func(n int, at Position) *Command {
		c := &Command{ID: s.NewID()}
		prefix := fmt.Sprintf("agent/%06d/", n%conversations)
		c.Checks = []Check{
			{"node", hot}, {"settings", hot}, {"token", hot}, {prefix + "head", heads[n%conversations]},
			{prefix + "gone", 0},
		}
		heads[n%conversations] = at
		c.Put(prefix+"head", payload)
		c.Append("order/", payload[:24])
		for i := range 6 {
			_, _ = random.Read(payload[:32])
			c.Put(fmt.Sprintf("%s%d/%09d", prefix, i/2, 2*n+i%2), payload)
		}
		return c
	}
	var logs []*raft.Log
	for n := 0; n < b.N; {
		var commands []*Command
		for ; n < b.N && len(commands) < perEntry; n++ {
			commands = append(commands, step(n, position(1, r.index+1, len(commands))))
		}
		logs = append(logs, r.entry(commands...))
	}

	b.ReportAllocs()
	b.ResetTimer()
	for _, log := range logs {
		equal(b, "outcome", r.feed(log)[0].Results[0].Outcome, Applied)
	}
	b.StopTimer()
}
