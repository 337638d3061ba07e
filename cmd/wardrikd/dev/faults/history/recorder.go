package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"
)

// Recorder gathers a History from many goroutines.
type Recorder struct {
	began   time.Time
	mu      sync.Mutex
	history History
}

// NewRecorder starts the run's clock.
func NewRecorder() *Recorder { return &Recorder{began: time.Now()} }

// Now is the time since the run began.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// With lends the history to use, which must be quick.
func (r *Recorder) With(use func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}

// Save writes the history as JSON, one record to a line, each under the name of its kind.
func (h *History) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	lines := json.NewEncoder(out)
	err = errors.Join(
		save(lines, "op", h.Ops), save(lines, "execution", h.Executions), save(lines, "clock", h.Clocks),
		save(lines, "act", h.Audit), save(lines, "replica", h.Replicas), save(lines, "shared", h.Shared),
	)
	for _, agent := range h.Agents {
		log := agent.Log
		agent.Log = nil
		err = errors.Join(err, save(lines, "agent", []Agent{agent}), save(lines, "event of "+agent.ID, log))
	}
	return errors.Join(err, save(lines, "stream", h.Streams), out.Flush(), file.Close())
}

func save[T any](lines *json.Encoder, kind string, records []T) error {
	for _, record := range records {
		if err := lines.Encode(map[string]T{kind: record}); err != nil {
			return err
		}
	}
	return nil
}
