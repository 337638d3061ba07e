// Package index keeps an inverted index of an agent's text files in rows, and searches it. A file's entries are
// written and removed by the command that writes or removes the file. Under rows.Agent.Index:
//
//	m                the embeddings model, or nothing. Files are indexed while this row is present.
//	b                the last path that was indexed, while older files are being caught up on
//	s space          counters of passages and of words
//	d doc            a file's path, and what to remove with it
//	t bucket doc     the file's postings of the terms in that bucket
//	p doc            the next passage to embed, while there is one
//	v doc passage    the vectors of that passage and the next few
//
// A space is the hash of a sender's personal folder, or of "" for common files. A doc is a space and the hash of a
// path. So a search reads only the spaces that it may see, and no other has a bearing on its scores.
//
// It is internal to Wardrik and may change in any release.
package index

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// buckets bounds the rows that one file takes, however many words it has.
	buckets = 4096
	// A space and a path are each hashed to hashSize bytes.
	hashSize = 8
	docSize  = 2 * hashSize
	termSize = 8
)

// keys is the prefix of one agent's index.
type keys string

func keysOf(agent rows.Agent) keys { return keys(agent.Index()) }

func (k keys) model() string              { return string(k) + "m" }
func (k keys) backlog() string            { return string(k) + "b" }
func (k keys) totals(space string) string { return string(k) + "s" + space }
func (k keys) document(doc string) string { return string(k) + "d" + doc }
func (k keys) pending(doc string) string  { return string(k) + "p" + doc }
func (k keys) vectors(doc string) string  { return string(k) + "v" + doc }

func (k keys) postings(bucket uint16, doc string) string {
	return string(k) + "t" + string(binary.BigEndian.AppendUint16(nil, bucket)) + doc
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:hashSize])
}

func docOf(path string) string {
	folder, _ := rows.CutPersonal(path)
	return hash(folder) + hash(path)
}

// document is an indexed file.
type document struct {
	Path     string   `json:"path"`
	Passages int64    `json:"passages"`
	Words    int64    `json:"words"`
	Buckets  []uint16 `json:"buckets"`
}

// Follow starts, restarts or drops an agent's index, so that it is as its memory says.
func Follow(tx *rows.Tx, agent rows.Agent, memory *protocol.Memory) {
	k := keysOf(agent)
	switch kept := tx.Get(k.model()); {
	case !memory.On() && kept.Revision != 0:
		tx.DeletePrefix(string(k))
	case memory.On() && (kept.Revision == 0 || string(kept.Value) != memory.Embeddings):
		tx.DeletePrefix(string(k))
		tx.Put(k.model(), []byte(memory.Embeddings))
		tx.Put(k.backlog(), nil)
		askForWork(tx, agent)
	}
}

// askForWork puts an agent in the queue. All the writes of one second share a row.
func askForWork(tx *rows.Tx, agent rows.Agent) {
	tx.Put(rows.Indexing.At(wall.Now().Truncate(time.Second), agent.Conversation("").Key()), nil)
}

// CatchUp takes one step towards an index that is as memory says and has every file. It writes nothing once that holds.
func CatchUp(tx *rows.Tx, agent rows.Agent, memory *protocol.Memory) {
	const mostFiles, mostBytes = 64, 256 << 10
	Follow(tx, agent, memory)
	k := keysOf(agent)
	backlog := tx.Get(k.backlog())
	if tx.HasWrites() || backlog.Revision == 0 {
		return
	}
	// The scan needs no check: a file that it misses is newer than the backlog, and was indexed as it was written.
	var paths []string
	prefix := agent.File("")
	tx.Scan(fsm.Prefix(prefix).After(prefix+string(backlog.Value)), func(key string, _ fsm.Row) bool {
		paths = append(paths, key[len(prefix):])
		return len(paths) < mostFiles
	})
	if len(paths) == 0 {
		tx.Delete(k.backlog())
	}
	for _, path := range paths {
		Put(tx, agent, path, string(tx.Get(agent.FileText(path)).Value))
		tx.Put(k.backlog(), []byte(path))
		if tx.WriteBytes() > mostBytes {
			break
		}
	}
}

// Put replaces a file's entries by those of text, if the agent has an index. With no text it only removes them.
func Put(tx *rows.Tx, agent rows.Agent, path, text string) {
	k, doc := keysOf(agent), docOf(path)
	model := tx.Get(k.model())
	if model.Revision == 0 {
		return
	}
	var old document
	tx.Load(k.document(doc), &old)
	current, postings := invert(text)
	current.Path = path
	for _, bucket := range old.Buckets {
		if postings[bucket] == nil {
			tx.Delete(k.postings(bucket, doc))
		}
	}
	for _, bucket := range current.Buckets {
		tx.Put(k.postings(bucket, doc), postings[bucket])
	}
	tx.Add(k.totals(doc[:hashSize]), current.Passages-old.Passages, current.Words-old.Words)
	if current.Passages > 0 {
		tx.Save(k.document(doc), current)
	} else {
		tx.Delete(k.document(doc))
	}
	if len(model.Value) == 0 {
		return
	}
	if old.Passages > 0 {
		tx.DeletePrefix(k.vectors(doc))
		tx.Delete(k.pending(doc))
	}
	if current.Passages > 0 {
		tx.Save(k.pending(doc), 0)
		askForWork(tx, agent)
	}
}

// invert returns a text's rows by bucket. A row has, for each term, the term, the length of its postings and the
// postings. Each of those is three varints: a passage's number, how often it has the term, and how many words it has.
func invert(text string) (d document, byBucket map[uint16][]byte) {
	byTerm, stems := map[term][]byte{}, stemmer{}
	for _, passage := range Passages(text) {
		all, counts := words(passage), map[term]uint64{}
		for _, word := range all {
			counts[stems.term(word)]++
		}
		for t, count := range counts {
			for _, n := range [...]uint64{uint64(d.Passages), count, uint64(len(all))} {
				byTerm[t] = binary.AppendUvarint(byTerm[t], n)
			}
		}
		d.Passages++
		d.Words += int64(len(all))
	}
	byBucket = map[uint16][]byte{}
	for t, postings := range byTerm {
		row := binary.BigEndian.AppendUint64(byBucket[t.bucket()], uint64(t))
		byBucket[t.bucket()] = append(binary.AppendUvarint(row, uint64(len(postings))), postings...)
	}
	d.Buckets = slices.Sorted(maps.Keys(byBucket))
	return d, byBucket
}

// postingsOf finds a term in a row that invert made.
func postingsOf(row []byte, t term) []byte {
	for len(row) > 0 {
		size, rest := cutVarint(row[termSize:])
		if term(binary.BigEndian.Uint64(row)) == t {
			return rest[:size]
		}
		row = rest[size:]
	}
	return nil
}

func cutVarint(data []byte) (value int, rest []byte) {
	n, size := binary.Uvarint(data)
	return int(n), data[size:]
}
