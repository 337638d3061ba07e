package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// Reader reads rows from one replica. After a failure it reads everything as
// absent, so that code can read freely and look at Err once.
type Reader struct {
	from fsm.Reader
	// checks, when set, gets a check for each row that Get reads.
	checks *fsm.Command
	err    error
}

// NewReader returns a Reader of from.
func NewReader(from fsm.Reader) *Reader { return &Reader{from: from} }

// Err is the first failure.
func (r *Reader) Err() error { return r.err }

// Fail records err, if it is the first failure.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Get returns a row.
func (r *Reader) Get(key string) fsm.Row {
	if r.err != nil {
		return fsm.Row{}
	}
	row, err := r.from.Get(key)
	r.Fail(err)
	r.noteRead(fsm.Check{Key: key, Revision: row.Revision})
	return row
}

// Revision is that of the row that Get would return. On the newest state it copies no value.
func (r *Reader) Revision(key string) fsm.Position {
	store, newest := r.from.(*fsm.Store)
	if !newest || r.err != nil {
		return r.Get(key).Revision
	}
	revision, err := store.Revision(key)
	r.Fail(err)
	r.noteRead(fsm.Check{Key: key, Revision: revision})
	return revision
}

func (r *Reader) noteRead(check fsm.Check) {
	if r.checks != nil && !slices.Contains(r.checks.Checks, check) {
		r.checks.Require(check.Key, check.Revision)
	}
}

// Load decodes a row into value, and returns its revision: 0 if it is absent.
func (r *Reader) Load(key string, value any) fsm.Position {
	row := r.Get(key)
	r.Decode(key, row, value)
	return row.Revision
}

// Decode decodes a row into value, unless it is absent.
func (r *Reader) Decode(key string, row fsm.Row, value any) {
	if row.Revision == 0 {
		return
	}
	if err := json.Unmarshal(row.Value, value); err != nil {
		r.Fail(fmt.Errorf("%w: decode %q: %w", ErrDamaged, key, err))
	}
}

// Scan visits the rows in a range until visit returns false. It adds no checks.
func (r *Reader) Scan(keys fsm.Range, visit func(key string, row fsm.Row) bool) {
	if r.err == nil {
		r.Fail(r.from.Scan(keys, func(key string, row fsm.Row) bool { return visit(key, row) && r.err == nil }))
	}
}

// Agent returns the current life of id, and its revision: 0 if it is not defined.
func (r *Reader) Agent(id protocol.AgentID) (Agent, fsm.Position) {
	row := r.Get(AgentKey(id))
	return Agent{ID: id, Generation: string(row.Value)}, row.Revision
}

// Exists reports whether the agent has not been forgotten.
func (r *Reader) Exists(agent Agent) bool {
	current, _ := r.Agent(agent.ID)
	return current == agent
}

// Head returns a conversation's head, without its calls' arguments.
func (r *Reader) Head(c Conversation) (head Head) {
	head.Revision = r.Load(c.Head(), &head)
	return head
}

// Heads visits the agent's heads in a range of their keys, until visit returns false. Some may be Damaged.
func (r *Reader) Heads(agent Agent, keys fsm.Range, visit func(Conversation, Head) bool) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		return visit(agent.Conversation(key[len(agent.Heads()):]), decodeHead(row))
	})
}

// Claim returns a head with only its Owner and Revision, which is all that routing needs.
// A head that is too damaged to name an owner has none.
func (r *Reader) Claim(c Conversation) Head {
	row := r.Get(c.Head())
	// The owner is a head's first field, so the rest need not be parsed.
	if rest, owned := bytes.CutPrefix(row.Value, []byte(`{"owner":`)); owned {
		digits, _, _ := bytes.Cut(rest, []byte(","))
		if owner, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
			return Head{Owner: fsm.Position(owner), Revision: row.Revision}
		}
	}
	return Head{Revision: row.Revision}
}

// FullHead returns a conversation's head, with its calls' arguments.
func (r *Reader) FullHead(c Conversation) Head {
	head := r.Head(c)
	r.RecallArguments(c, head)
	return head
}

// RecallArguments gives the calls of a head's run their arguments.
func (r *Reader) RecallArguments(c Conversation, head Head) {
	if run := head.Run; run != nil && len(run.Calls) > 0 {
		var answer turn.Entry
		r.Load(c.Entry(run.CallsFrom), &answer)
		run.Recall(answer)
		r.recallChildren(c, run)
	}
}

// Entries returns a conversation's history in [from, to).
func (r *Reader) Entries(c Conversation, from, to uint64) (entries []turn.Entry) {
	r.Scan(c.Entries(from, to), func(key string, row fsm.Row) bool {
		var entry turn.Entry
		r.Decode(key, row, &entry)
		entries = append(entries, entry)
		return true
	})
	return entries
}

// Tx builds a command that applies only if every row that it got is unchanged.
// So it may read a replica that is behind: the log has the last word.
type Tx struct {
	Reader
	fsm.Command
}

// NewTx starts a command with that ID.
func NewTx(from fsm.Reader, id fsm.ID) *Tx {
	tx := &Tx{Reader: Reader{from: from}, Command: fsm.Command{ID: id}}
	tx.checks = &tx.Command
	return tx
}

// Save puts a value, as Load reads it.
func (tx *Tx) Save(key string, value any) {
	encoded, err := Encode(value)
	tx.Fail(err)
	tx.Put(key, encoded)
}

// DropWrites leaves only the checks.
func (tx *Tx) DropWrites() { tx.Command = fsm.Command{ID: tx.ID, Checks: tx.Checks} }

// Encode returns a value as a row holds it.
func Encode(value any) ([]byte, error) { return plainjson.Marshal(value) }
