package fsm

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestPosition(t *testing.T) {
	p := position(4095, maxIndex-1, 7)
	equal(t, "era", p.Era(), 4095)
	equal(t, "index", p.Index(), maxIndex-1)
	equal(t, "position of its key", PositionOf("log/"+p.Key()), p)
	equal(t, "position of a short key", PositionOf("log/"), 0)
	equal(t, "a new era sorts last", position(1, maxIndex, lastSlot).Key() < position(2, 0, 0).Key(), true)
}

func everyKindOfWrite() *Command {
	c := &Command{ID: idAt(dawn, 1)}
	c.Require("c", 0)
	c.Put("p", []byte("v"))
	c.Delete("d")
	c.DeletePrefix("x")
	c.DeleteRange("f", "g")
	c.Append("l", []byte("v"))
	c.Add("n", -1)
	return c
}

// Logs on disk hold these bytes. If this test fails, the format needs a new version.
func TestEntryFormatIsStable(t *testing.T) {
	const command = "01 019b76daa80000000000000000000001 01 0163 0000000000000000 23" +
		"01 0170 0176  02 0164 00  03 0178 00  04 0166 0167  05 016c 0176  06 016e 08ffffffffffffffff"
	const blockOfLiterals = "42 f041" + "01 40" + command
	stored, err := hex.DecodeString(strings.ReplaceAll("01 0000019b76daa800"+blockOfLiterals, " ", ""))
	must(t, err)
	e, err := decodeEntry(stored, nil, allocate)
	must(t, err)
	equal(t, "stamp", e.stamp, dawn.UnixMilli())
	equal(t, "command", string(e.commands[0].encoded), string(everyKindOfWrite().Encode()))
}

func TestValidate(t *testing.T) {
	good := everyKindOfWrite().Encode()
	must(t, Validate(good))
	for n := range good {
		if Validate(good[:n]) == nil {
			t.Fatalf("the first %d bytes passed", n)
		}
	}
	for name, tc := range map[string]struct {
		build func(*Command)
		want  string
	}{
		"reserved key":     {func(c *Command) { c.Put(progressKey, nil) }, "zero byte"},
		"reserved check":   {func(c *Command) { c.Require(progressKey, 0) }, "zero byte"},
		"empty prefix":     {func(c *Command) { c.DeletePrefix("") }, "empty"},
		"range from start": {func(c *Command) { c.DeleteRange("", "z") }, "empty"},
		"unknown write":    {func(c *Command) { c.write(opBeginEra+1, "k", nil) }, "unknown kind"},
		"ragged counters":  {func(c *Command) { c.write(opAdd, "k", []byte{1}) }, "lengths"},
		"no ID":            {func(c *Command) { c.ID = ID{} }, "no ID"},
		"too large":        {func(c *Command) { c.Put("k", make([]byte, MaxCommandSize)) }, "too large"},
	} {
		c := everyKindOfWrite()
		tc.build(c)
		if err := Validate(c.Encode()); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error = %v, want %q", name, err, tc.want)
		}
	}
}

func TestResultEncoding(t *testing.T) {
	want := Result{Refused, position(1, 99, 3), 70000}
	b, err := want.MarshalBinary()
	must(t, err)
	var got Result
	must(t, got.UnmarshalBinary(b))
	equal(t, "result", got, want)
	equal(t, "a short result passed", got.UnmarshalBinary(b[:ResultSize-1]) == nil, false)
	b[0]++
	equal(t, "unknown version is named", errors.Is(got.UnmarshalBinary(b), ErrUnknownVersion), true)
}

// Whatever decodes as an entry, or passes Validate as a command, must apply without stopping the store.
func FuzzEntry(f *testing.F) {
	command := everyKindOfWrite().Encode()
	f.Add(command)
	f.Add(EncodeEntry(dawn, [][]byte{command, command}))
	f.Add(EncodeEntry(time.Time{}, nil))
	f.Add(EncodeEntry(time.UnixMilli(1<<62), [][]byte{command}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if Validate(data) == nil {
			data = EncodeEntry(dawn, [][]byte{data})
		} else if _, err := decodeEntry(data, nil, allocate); err != nil {
			return
		}
		r := newReplica(t)
		r.feed(&raft.Log{Index: 1, Data: data})
		r.restart()
		equal(t, "applied", r.Applied(), position(1, 1, lastSlot))
		keys(t, r, Range{})
	})
}
