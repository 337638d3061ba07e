package worker

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// The rows. An incarnation writes only its own, and any node sweeps those of a dead one.
//
//	wv                         empty; written with every change, so its revision is the offers' version
//	ws org                     empty; the same for the offers to one org, or with * to many (from level 2)
//	wh incarnation             hostRow; written with every change that the incarnation makes
//	wo incarnation socket      offerRow
//	wl incarnation digest      []tool.Spec, shared by the sockets that offer the same
const (
	versionKey  = "wv"
	scopePrefix = "ws"
	hostPrefix  = "wh"
	offerPrefix = "wo"
	listPrefix  = "wl"
)

// format is the first byte of every row's value and of every message between nodes. JSON follows it.
const format = 1

type hostRow struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type offerRow struct {
	Resources []string `json:"resources"`
	Digest    string   `json:"digest"`
	about
}

// about is what people are shown of a worker, from level 2. No call depends on it.
type about struct {
	Name    string                 `json:"name,omitempty"`
	Skipped []protocol.SkippedTool `json:"skipped,omitempty"`
}

func (a about) equal(b about) bool { return a.Name == b.Name && slices.Equal(a.Skipped, b.Skipped) }

func hostKey(incarnation fsm.Position) string { return hostPrefix + incarnation.Key() }

func offerKey(incarnation fsm.Position, socket uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(offerPrefix+incarnation.Key()), socket))
}

func socketOf(offerKey string) uint64 {
	return binary.BigEndian.Uint64([]byte(offerKey[len(offerKey)-8:]))
}

func listKey(incarnation fsm.Position, digest string) string {
	return listPrefix + incarnation.Key() + digest
}

func encode(value any) ([]byte, error) {
	data := bytes.NewBuffer([]byte{format})
	err := plainjson.NewEncoder(data).Encode(value)
	return data.Bytes(), err
}

func decode(data []byte, value any) error {
	if len(data) == 0 || data[0] != format {
		return fmt.Errorf("workers: %w", fsm.ErrUnknownVersion)
	}
	return json.Unmarshal(data[1:], value)
}

// list is the tools of one or more sockets. Only its turns ever change.
type list struct {
	digest string
	specs  []tool.Spec
	byName map[string]*listed
}

type listed struct {
	hints tool.Hints
	turn  atomic.Uint64 // spreads this node's calls of the tool over its workers
}

func newList(digest string, specs []tool.Spec) *list {
	l := &list{digest: digest, specs: specs, byName: make(map[string]*listed, len(specs))}
	for _, spec := range specs {
		l.byName[spec.Name] = &listed{hints: spec.Hints}
	}
	return l
}

func digestOf(specs []tool.Spec) (string, error) {
	data, err := encode(specs)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
