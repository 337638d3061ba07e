package cluster

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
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

// levelRow holds the committed capability level, from the second on. It lies among the profiles because the first
// release, which knows of no levels, stops at a profile that it cannot read.
const levelRow = profileRows + "-level"

// rowFormat is in each profile, and is the whole value of changedRow.
const rowFormat = 1

// A profile is what a member's latest process said of itself when it joined.
type profile struct {
	Format  int      `json:"format"`
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Boot    string   `json:"boot"`
	Starts  uint64   `json:"starts"`
	RPC     string   `json:"rpc"`
	Gossip  string   `json:"gossip"`
	HTTP    string   `json:"http"`
	Version string   `json:"version"`
	KeyIDs  []string `json:"key_ids"`
	// Level is the highest that the process supports. A leader of the first release stores only the fields that it
	// knows, so this has the name of one that it sets to 1 and decides nothing by.
	Level capability.Level `json:"command_version"`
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

// readRoster reads this package's rows, unless they are of a level above the one supported.
func readRoster(store fsm.Reader, supported capability.Level) (*Roster, error) {
	rows := map[string]fsm.Row{}
	err := store.Scan(fsm.Prefix(KeyPrefix+"/"), func(key string, row fsm.Row) bool {
		rows[key] = row
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("read members: %w", err)
	}
	level, err := decodeLevel(rows[levelRow])
	if err != nil {
		return nil, err
	}
	if level > supported {
		return nil, levelUnsupported(level, supported)
	}
	records := map[string]*record{}
	for key, row := range rows {
		id, ok := strings.CutPrefix(key, profileRows)
		if !ok || key == levelRow {
			continue
		}
		r := &record{
			revision: row.Revision, incarnation: rows[incarnationRows+id].Revision,
			drained: rows[drainRows+id].Revision != 0, leaving: rows[leavingRows+id].Revision != 0,
		}
		if json.Unmarshal(row.Value, &r.profile) != nil || r.Format != rowFormat {
			return nil, fmt.Errorf("the list of members has an %w: run a newer wardrikd", fsm.ErrUnknownVersion)
		}
		if name := rows[nameRows+r.Name]; string(name.Value) == id {
			r.nameRevision = name.Revision
		}
		records[id] = r
	}
	roster := newRoster(records, rows[changedRow].Revision)
	roster.level = level
	return roster, nil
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
