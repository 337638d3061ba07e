package fsm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"time"
)

const (
	// ResultRetention is how long, in log time, a command may be retried under its ID.
	ResultRetention = 5 * time.Minute
	// sweepInterval is how much log time one range delete of results covers.
	sweepInterval = time.Minute
)

// digest tells apart the commands that share an ID.
type digest [12]byte

func digestOf(c *command) digest {
	sum := sha256.Sum256(c.encoded)
	return digest(sum[:])
}

// resultKey is valid until the applier builds another key.
func (a *applier) resultKey(id ID, suffix []byte) []byte {
	a.key = append(append(append(a.key[:0], resultPrefix...), id[:]...), suffix...)
	return a.key
}

// recall returns the answer that an earlier command has settled for this one, or the zero result. An ID that was
// applied outranks its refusals: the sender needs to know that the operation took effect.
func (a *applier) recall(id ID, sum digest) (result Result, err error) {
	if !a.recent.mayHaveResult(id) {
		return Result{}, nil
	}
	onlyRefused := false
	err = lookUp(a.batch, a.resultKey(id, nil), func(stored []byte) error {
		onlyRefused = len(stored) == 0
		if onlyRefused {
			return nil
		}
		if len(stored) < len(sum) {
			return errors.New("malformed result: it has no digest")
		}
		err := result.UnmarshalBinary(stored[len(sum):])
		if !bytes.HasPrefix(stored, sum[:]) {
			result.Outcome = AppliedEarlier
		}
		return err
	})
	if onlyRefused {
		err = lookUp(a.batch, a.resultKey(id, sum[:]), result.UnmarshalBinary)
	}
	return result, err
}

// remember keeps every refusal, not only the last: a stray copy of a refused command must not be applied later,
// when its checks happen to hold.
func (a *applier) remember(id ID, sum digest, result Result) error {
	a.recent.add(id)
	if result.Outcome == Applied {
		a.value = result.appendTo(append(a.value[:0], sum[:]...))
		return a.batch.Set(a.resultKey(id, nil), a.value, nil)
	}
	if err := a.batch.Set(a.resultKey(id, nil), nil, nil); err != nil {
		return err
	}
	a.value = result.appendTo(a.value[:0])
	return a.batch.Set(a.resultKey(id, sum[:]), a.value, nil)
}

// horizon is the time before which results may have been swept.
func (a *applier) horizon() int64 { return a.logTime - ResultRetention.Milliseconds() }

// hasExpired spares a command of checks alone that has no ID, since it stands for no operation.
func (a *applier) hasExpired(c *command) bool {
	return c.id.millis() < a.horizon() && (c.hasWrites() || c.id != ID{})
}

func (a *applier) sweepResults() error {
	horizon := a.horizon()
	if horizon-a.swept < sweepInterval.Milliseconds() {
		return nil
	}
	from := bytes.Clone(a.resultKey(firstID(a.swept), nil))
	a.swept = horizon
	return a.batch.DeleteRange(from, a.resultKey(firstID(horizon), nil), nil)
}
