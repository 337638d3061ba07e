package history

import (
	"cmp"
	"hash/fnv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Event is what the checks need of a stored event.
type Event struct {
	Sequence int
	Type     protocol.EventType
	Time     time.Time
	Digest   uint64
	ID       string `json:",omitempty"` // of its subject: a run, message, call, interrupt or trigger
	Run      string `json:",omitempty"`
	Text     string `json:",omitempty"`
	// Status is the status, the type of error, the verdict or how a run was cancelled.
	Status string `json:",omitempty"`
	// Messages are those that a run answers.
	Messages []string `json:",omitempty"`
	// Interrupts has the call that each is about, or "" for one that is about the model.
	Interrupts map[string]string `json:",omitempty"`
	// Tool is a call's, and Delegates means that it is a subagent.
	Tool      string `json:",omitempty"`
	Delegates bool   `json:",omitempty"`
	Missed    int    `json:",omitempty"`
	Spend     Spend  `json:",omitzero"`
}

var missedTimes = regexp.MustCompile(`^due times missed: (\d+)`)

// Reduce keeps what the checks need.
func Reduce(event protocol.Event) (Event, error) {
	data, err := event.Decode()
	e := Event{
		Sequence: Sequence(event), Type: event.Type, Time: event.Time, Digest: Digest(event), Run: event.TraceID(),
		Status: cmp.Or(data.Status, string(data.Decision), data.Resolution),
	}
	_, e.ID, _ = strings.Cut(event.Subject, "/")
	if data.Error != nil && event.Type != protocol.EventTriggerFired {
		e.Status = string(data.Error.Type)
	}
	if data.Message != nil {
		e.Text = data.Message.Text()
	}
	if data.Tool != nil {
		e.Tool, e.Delegates = data.Tool.Name, strings.HasPrefix(data.Tool.Name, "subagents/")
	}
	if data.Run != nil {
		e.Messages = data.Run.MessageIDs
	}
	if len(data.Interrupts) > 0 {
		e.Interrupts = map[string]string{}
		for _, interrupt := range data.Interrupts {
			e.Interrupts[interrupt.ID] = interrupt.ToolCallID
		}
	}
	if found := missedTimes.FindStringSubmatch(data.Reason); found != nil {
		e.Missed, _ = strconv.Atoi(found[1])
	}
	if data.Usage != nil {
		e.Spend.Tokens = data.Usage.InputTokens + data.Usage.OutputTokens
	}
	if data.Cost != nil {
		e.Spend.MicroUSD = data.Cost.MicroUSD
	}
	return e, err
}

// Sequence is an event's place in its log, or zero for one that is not stored.
func Sequence(event protocol.Event) int {
	n, _ := strconv.Atoi(event.Sequence)
	return n
}

// Digest covers every field that varies.
func Digest(e protocol.Event) uint64 {
	hash := fnv.New64a()
	for _, field := range []string{
		e.ID, e.Time.Format(time.RFC3339Nano), string(e.Type), e.Source, e.Subject, e.Sequence, e.TraceParent,
		string(e.Data),
	} {
		_, _ = io.WriteString(hash, field+"\x00") // a hash takes all
	}
	return hash.Sum64()
}
