package eventlog

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Act is the data of an audit event: who did something, and to what.
type Act struct {
	By protocol.Ref `json:"by"`
	// With is the token that they used.
	With *protocol.Ref `json:"with,omitempty"`

	Agent        *protocol.Ref   `json:"agent,omitempty"`
	Conversation string          `json:"conversation,omitempty"`
	Node         string          `json:"node,omitempty"`
	Token        *protocol.Token `json:"token,omitempty"`
	Secret       *protocol.Named `json:"secret,omitempty"`
	Trigger      *protocol.Named `json:"trigger,omitempty"`
	Erasure      *protocol.Ref   `json:"erasure,omitempty"`
	Owner        string          `json:"owner,omitempty"`
	Provider     string          `json:"provider,omitempty"`

	Template *protocol.TemplateRef `json:"template,omitempty"`
	Percent  *float64              `json:"percent,omitempty"`
	// From is what was forked.
	From *protocol.Target `json:"from,omitempty"`
}

// ActBy starts the act of a principal. token checks their token's row, or is zero.
func ActBy(principal string, token fsm.Check) Act {
	act := Act{By: protocol.Ref{ID: principal}}
	if id, ok := strings.CutPrefix(token.Key, rows.Tokens); ok {
		act.With = &protocol.Ref{ID: id}
	}
	return act
}

// The kinds of act.
const (
	Defined         protocol.EventType = "wardrik.agent.defined"
	Forgot          protocol.EventType = "wardrik.agent.forgotten"
	Moved                              = protocol.EventAgentMoved
	Stopped                            = protocol.EventAgentStopped
	Cleared                            = protocol.EventConversationCleared
	SetTrigger      protocol.EventType = "wardrik.trigger.set"
	RemovedTrigger  protocol.EventType = "wardrik.trigger.removed"
	Minted          protocol.EventType = "wardrik.token.created"
	Revoked         protocol.EventType = "wardrik.token.revoked"
	SetSecret       protocol.EventType = "wardrik.secret.set"
	DeletedSecret   protocol.EventType = "wardrik.secret.deleted"
	Connected       protocol.EventType = "wardrik.connection.created"
	Disconnected    protocol.EventType = "wardrik.connection.deleted"
	ChangedSettings protocol.EventType = "wardrik.settings.changed"
	SavedTemplate   protocol.EventType = "wardrik.template.saved"
	RolledOut       protocol.EventType = "wardrik.template.rolled_out"
	DeletedTemplate protocol.EventType = "wardrik.template.deleted"
	Drained         protocol.EventType = "wardrik.node.drained"
	Undrained       protocol.EventType = "wardrik.node.undrained"
	Removed         protocol.EventType = "wardrik.node.removed"
	BackedUp        protocol.EventType = "wardrik.backup.taken"
	Restored        protocol.EventType = "wardrik.backup.restored"
	Recovered       protocol.EventType = "wardrik.cluster.recovered"

	ForgotConversation protocol.EventType = "wardrik.conversation.forgotten"
	AskedToErase       protocol.EventType = "wardrik.erasure.requested"
	Erased             protocol.EventType = "wardrik.erasure.done"
	ExportedOwner      protocol.EventType = "wardrik.owner.exported"
	Exported           protocol.EventType = "wardrik.agent.exported"
	Imported           protocol.EventType = "wardrik.agent.imported"
	Forked             protocol.EventType = "wardrik.conversation.forked"
)

// ActTypes lists every event that the audit log can hold.
func ActTypes() []protocol.EventType {
	return []protocol.EventType{
		Defined, Forgot, Moved, Stopped, Cleared, Minted, Revoked, SetSecret, DeletedSecret, ChangedSettings, Drained,
		Undrained, Removed, ForgotConversation, SavedTemplate, RolledOut, DeletedTemplate,
		SetTrigger, RemovedTrigger, BackedUp, Restored, Recovered, Connected, Disconnected,
		AskedToErase, Erased, ExportedOwner, Exported, Imported, Forked,
	}
}

// AppendAct adds to the audit log. A command can hold one act.
func AppendAct(tx *rows.Tx, at time.Time, kind protocol.EventType, act Act) {
	AppendActAs(tx, at, []protocol.EventType{kind}, act)
}

// AppendActAs is AppendAct with an event for each of several kinds.
func AppendActAs(tx *rows.Tx, at time.Time, kinds []protocol.EventType, act Act) {
	data, err := rows.Encode(act)
	tx.Fail(err)
	batch := Batch{At: at}
	for _, kind := range kinds {
		batch.Records = append(batch.Records, Record{Type: kind, Data: data})
	}
	tx.Append(rows.Audit, batch.Encode())
}

// Audit is the audit log.
func Audit(cluster string) Log {
	return Log{prefix: rows.Audit, swept: rows.AuditSwept, Source: Source{Cluster: cluster},
		open: func(r *rows.Reader, _ fsm.Position, value []byte) (Source, Batch) {
			source, batch := Source{Cluster: cluster}, decode(r, value)
			for _, record := range batch.Records {
				var act Act
				r.Fail(json.Unmarshal(record.Data, &act))
				if act.Agent != nil {
					source.Target = protocol.Target{
						Agent: protocol.AgentID(act.Agent.ID), Conversation: act.Conversation,
					}
				}
			}
			return source, batch
		}}
}
