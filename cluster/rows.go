package cluster

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
)

// KeyPrefix starts the key of every row that this package writes.
const KeyPrefix = "c"

// Each of these but the last is followed by a member's ID, or for nameRows by its name.
const (
	profileRows     = KeyPrefix + "/member/"
	nameRows        = KeyPrefix + "/name/"    // holds the ID of the member that has the name
	incarnationRows = KeyPrefix + "/alive/"   // its revision is the incarnation, so nothing else may write it
	leavingRows     = KeyPrefix + "/leaving/" // goes with the incarnation
	drainRows       = KeyPrefix + "/drain/"
	removedRows     = KeyPrefix + "/removed/"
	changedRow      = KeyPrefix + "/changed" // written with every other, so one read tells whether a roster is current
)

// rowFormat is in each profile, and is the whole value of changedRow.
const rowFormat = 1

// A profile is what a member's latest process said of itself when it joined.
type profile struct {
	Format         int      `json:"format"`
	ID             string   `json:"id"`
	Name           string   `json:"name"`
	Boot           string   `json:"boot"`
	Starts         uint64   `json:"starts"`
	RPC            string   `json:"rpc"`
	Gossip         string   `json:"gossip"`
	HTTP           string   `json:"http"`
	Version        string   `json:"version"`
	CommandVersion int      `json:"command_version"`
	KeyIDs         []string `json:"key_ids"`
}

// A record is all that the rows say of one member.
type record struct {
	profile
	revision     fsm.Position // of the profile
	nameRevision fsm.Position // 0 once another member has taken its name
	incarnation  fsm.Position // always of the process in the profile
	drained      bool
	leaving      bool
}

func (r *record) member() Member {
	return Member{
		ID: r.ID, Name: r.Name, HTTP: r.HTTP, RPC: r.RPC, Version: r.Version,
		Incarnation: r.incarnation, Draining: r.drained || r.leaving,
	}
}

func (r *record) replaced() bool { return r.nameRevision == 0 }

// readRecords returns the members by ID, and the revision of changedRow that they were read at.
func readRecords(store fsm.Reader) (map[string]*record, fsm.Position, error) {
	rows := map[string]fsm.Row{}
	err := store.Scan(fsm.Prefix(KeyPrefix+"/"), func(key string, row fsm.Row) bool {
		rows[key] = row
		return true
	})
	if err != nil {
		return nil, 0, fmt.Errorf("read members: %w", err)
	}
	records := map[string]*record{}
	for key, row := range rows {
		id, ok := strings.CutPrefix(key, profileRows)
		if !ok {
			continue
		}
		r := &record{
			revision: row.Revision, incarnation: rows[incarnationRows+id].Revision,
			drained: rows[drainRows+id].Revision != 0, leaving: rows[leavingRows+id].Revision != 0,
		}
		if json.Unmarshal(row.Value, &r.profile) != nil || r.Format != rowFormat {
			return nil, 0, fmt.Errorf("the list of members has an %w: run a newer wardrikd", fsm.ErrUnknownVersion)
		}
		if name := rows[nameRows+r.Name]; string(name.Value) == id {
			r.nameRevision = name.Revision
		}
		records[id] = r
	}
	return records, rows[changedRow].Revision, nil
}

// rosterCommand starts any command that writes this package's rows.
func rosterCommand(checks ...fsm.Check) *fsm.Command {
	cmd := &fsm.Command{Checks: checks}
	cmd.Put(changedRow, []byte{rowFormat})
	return cmd
}

func (r *record) unchanged() fsm.Check {
	return fsm.Check{Key: profileRows + r.ID, Revision: r.revision}
}

func endIncarnation(cmd *fsm.Command, id string) {
	cmd.Delete(incarnationRows + id)
	cmd.Delete(leavingRows + id)
}

func fenceCommand(m Member) *fsm.Command {
	cmd := rosterCommand(m.Alive())
	endIncarnation(cmd, m.ID)
	return cmd
}

// releaseName frees the member's name, if it still has it.
func (r *record) releaseName(cmd *fsm.Command) {
	if !r.replaced() {
		cmd.Require(nameRows+r.Name, r.nameRevision)
		cmd.Delete(nameRows + r.Name)
	}
}
