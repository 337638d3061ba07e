package fsm

import (
	"encoding/binary"
	"fmt"
)

// Outcome is what became of a command. The numbers are stored and sent.
type Outcome uint8

const (
	// Applied means that every check held and the writes were made, at the result's position.
	Applied Outcome = 1
	// Refused means that a check failed and nothing was written. These bytes will never be applied.
	Refused Outcome = 2
	// AppliedEarlier means that other bytes were applied under this ID, at the result's position. The operation has
	// taken effect, and this command's writes were not made.
	AppliedEarlier Outcome = 3
	// Expired means that the ID is older than the kept results. Nothing was written now; whether an earlier attempt
	// was applied is no longer known.
	Expired Outcome = 4
)

func (o Outcome) String() string {
	switch o {
	case Applied:
		return "applied"
	case Refused:
		return "refused"
	case AppliedEarlier:
		return "applied earlier"
	case Expired:
		return "expired"
	}
	return fmt.Sprintf("outcome %d", uint8(o))
}

// Result is the answer to one command.
type Result struct {
	Outcome Outcome
	// Position is where the outcome was decided. A replica that has applied it shows the writes, or the cause of
	// the refusal.
	Position Position
	// FailedCheck is the index of the first check that failed, if the command was refused.
	FailedCheck int
}

// EntryResult is what [Store.Apply] returns for an entry, as a pointer.
type EntryResult struct {
	// Results has one result for each command. It is empty for an entry that the store had already applied.
	Results []Result
	// LastWrite is the newest position, up to this entry, at which a command wrote. A reader that waits for it sees
	// all that came before this entry, without having to learn that the entry itself is committed.
	LastWrite Position
	// Index and Term are the entry's.
	Index, Term uint64
}

const (
	resultVersion = 1
	// ResultSize is the length of an encoded [Result].
	ResultSize = 1 + 1 + positionSize + 4
)

// AppendBinary appends the result's [ResultSize] bytes to b. It never fails.
func (r Result) AppendBinary(b []byte) ([]byte, error) { return r.appendTo(b), nil }

// MarshalBinary returns the result's [ResultSize] bytes. It never fails.
func (r Result) MarshalBinary() ([]byte, error) { return r.appendTo(nil), nil }

func (r Result) appendTo(b []byte) []byte {
	b = r.Position.appendTo(append(b, resultVersion, byte(r.Outcome)))
	return binary.BigEndian.AppendUint32(b, uint32(r.FailedCheck))
}

// UnmarshalBinary reads what [Result.MarshalBinary] wrote.
func (r *Result) UnmarshalBinary(b []byte) error {
	switch {
	case len(b) > 0 && b[0] != resultVersion:
		return unknownVersion("the result", int(b[0]), resultVersion)
	case len(b) != ResultSize:
		return fmt.Errorf("malformed result: %w", errFraming)
	case Outcome(b[1]) < Applied || Outcome(b[1]) > Expired:
		return fmt.Errorf("malformed result: unknown %v", Outcome(b[1]))
	}
	*r = Result{Outcome(b[1]), readPosition(b[2:]), int(binary.BigEndian.Uint32(b[2+positionSize:]))}
	return nil
}
