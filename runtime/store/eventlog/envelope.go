package eventlog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Source is whose events these are. With no agent, they are the deployment's.
type Source struct {
	Cluster string
	protocol.Target
}

// Stored is the event that ends at cursor, from the batch at its position.
func (s Source) Stored(batch Batch, cursor Cursor) protocol.Event {
	index := cursor.Ordinal - 1
	event := s.Event(batch.Records[index], batch.At, fmt.Sprintf("%x-%d", uint64(cursor.Position), cursor.Ordinal),
		cursor)
	if batch.First != 0 {
		event.Sequence = fmt.Sprintf("%012d", batch.First+uint64(index))
	}
	return event
}

// Event wraps a record as a CloudEvent. Its span, and outside a run its trace,
// follow from id, so that every node makes the same bytes.
func (s Source) Event(record Record, at time.Time, id string, cursor Cursor) protocol.Event {
	path := protocol.Deployment
	if s.Agent != "" {
		path = "agents/" + url.PathEscape(string(s.Agent))
	}
	event := protocol.Event{
		SpecVersion: "1.0", ID: id, Time: at, Type: record.Type,
		Source: "wardrik://" + s.Cluster + "/" + path, Subject: record.Subject, DataContentType: "application/json",
		DataSchema: "urn:wardrik:schema:" + string(record.Type),
		Agent:      s.Agent, Conversation: s.Conversation, Data: record.Data, Cursor: cursor.Encode(),
	}
	if event.Subject == "" {
		event.Subject = path
	}
	digest := sha256.Sum256([]byte(event.Source + id))
	trace := record.Run
	if trace == "" {
		trace = hex.EncodeToString(digest[8:24])
	}
	event.TraceParent = "00-" + trace + "-" + hex.EncodeToString(digest[:8]) + "-01"
	return event
}
