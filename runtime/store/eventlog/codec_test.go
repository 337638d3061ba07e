package eventlog

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

var midAnswer = Cursor{
	Position: 1<<56 | 1170<<8, Ordinal: 3, Live: Live{Message: "msg_0123456789abcdef01234567", Text: 300, Reasoning: 7},
}

func TestADamagedCursorIsRefused(t *testing.T) {
	text := midAnswer.Encode()
	if got, err := ParseCursor(text); got != midAnswer || err != nil {
		t.Fatalf("read back %+v, %v", got, err)
	}
	for i := 1; i < len(text); i++ {
		for _, damaged := range []protocol.Cursor{text[:i], text[i:], text[:i] + "A" + text[i:]} {
			if got, err := ParseCursor(damaged); protocol.TypeOf(err) != protocol.InvalidRequest {
				t.Errorf("%s was read as %+v, %v", damaged, got, err)
			}
		}
	}
}

// FuzzCursor also gives each input a right checksum, as a forger would.
func FuzzCursor(f *testing.F) {
	for _, c := range []Cursor{{}, End(math.MaxUint64), midAnswer} {
		raw, _ := base64.RawURLEncoding.DecodeString(string(c.Encode()))
		f.Add(raw[:len(raw)-checksumSize])
		f.Add([]byte(c.Encode()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		forged := binary.BigEndian.AppendUint32(data[:len(data):len(data)], crc32.ChecksumIEEE(data))
		for _, text := range []string{string(data), base64.RawURLEncoding.EncodeToString(forged)} {
			c, err := ParseCursor(protocol.Cursor(text))
			if err != nil {
				if protocol.TypeOf(err) != protocol.InvalidRequest {
					t.Fatalf("%q: %v", text, err)
				}
				continue
			}
			encoded := c.Encode()
			if again, err := ParseCursor(encoded); again != c || err != nil {
				t.Fatalf("%+v reads back as %+v, %v", c, again, err)
			}
			if c.Live.Text < 0 || c.Live.Reasoning < 0 || url.QueryEscape(string(encoded)) != string(encoded) {
				t.Fatalf("%+v, as %q, has a negative offset or is not safe in a URL", c, encoded)
			}
		}
	})
}

func FuzzBatch(f *testing.F) {
	row := Batch{At: time.UnixMilli(1_775_313_000_000), First: 41, Records: []Record{
		{Type: protocol.EventRunStarted, Subject: "runs/r", Run: "r", Data: []byte(`{"run":{"id":"r"}}`)},
		{Type: protocol.EventConversationCleared, Data: []byte(`{}`)},
	}}.Encode()
	f.Add(row)
	f.Add(row[:len(row)-1])
	f.Fuzz(func(t *testing.T, row []byte) {
		batch, err := DecodeBatch(row)
		if err != nil {
			return
		}
		encoded := batch.Encode()
		if again, err := DecodeBatch(encoded); err != nil || !reflect.DeepEqual(again, batch) {
			t.Fatalf("%+v reads back as %+v, %v", batch, again, err)
		}
		if _, err := DecodeBatch(encoded[:len(encoded)-1]); err == nil {
			t.Fatalf("%+v is read with its last byte missing", batch)
		}
	})
}
