package index

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	batchPassages = 32
	// embeddedBytes is how much of a passage is embedded. It fits the 512 tokens that small models take.
	embeddedBytes = 1000
	numberSize    = 4
)

// Batch is some passages of one file that have no vectors yet.
type Batch struct {
	Model string
	Texts []string

	doc      string
	first    int
	last     bool
	revision fsm.Position
}

// NextBatch has no Texts if nothing waits to be embedded. r must be a consistent view.
func NextBatch(r *rows.Reader, agent rows.Agent) (b Batch) {
	k := keysOf(agent)
	r.Scan(fsm.Prefix(k.pending("")), func(key string, row fsm.Row) bool {
		b.doc, b.revision = key[len(key)-docSize:], row.Revision
		r.Decode(key, row, &b.first)
		return false
	})
	if b.doc == "" {
		return b
	}
	var d document
	r.Load(k.document(b.doc), &d)
	b.Model, b.last = string(r.Get(k.model()).Value), int64(b.first+batchPassages) >= d.Passages
	number := 0
	for _, passage := range Passages(string(r.Get(agent.FileText(d.Path)).Value)) {
		if number >= b.first && len(b.Texts) < batchPassages {
			b.Texts = append(b.Texts, strings.ToValidUTF8(passage[:min(len(passage), embeddedBytes)], ""))
		}
		number++
	}
	return b
}

// Keep stores a vector of one length for each of Texts, unless the file or the model has changed since they were read.
// With no vectors, the passages are passed over.
func (b Batch) Keep(tx *rows.Tx, agent rows.Agent, vectors [][]float32) {
	k := keysOf(agent)
	if tx.Get(k.pending(b.doc)).Revision != b.revision {
		return
	}
	if b.last {
		tx.Delete(k.pending(b.doc))
	} else {
		tx.Save(k.pending(b.doc), b.first+len(b.Texts))
	}
	if len(vectors) == 0 {
		return
	}
	row := binary.AppendUvarint(nil, uint64(len(vectors[0])))
	for _, vector := range vectors {
		row = append(row, quantize(vector)...)
	}
	tx.Put(k.vectors(b.doc)+string(binary.BigEndian.AppendUint32(nil, uint32(b.first))), row)
}

// quantize keeps a vector's direction, in a signed byte for each dimension.
func quantize(vector []float32) []byte {
	largest := float64(math.SmallestNonzeroFloat32)
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	small := make([]byte, len(vector))
	for i, x := range vector {
		small[i] = byte(int8(math.Round(float64(x) / largest * math.MaxInt8)))
	}
	return small
}

// byMeaning compares the query with every vector in the spaces.
func byMeaning(r *rows.Reader, k keys, spaces []string, vector []float32) (best ranking) {
	query := quantize(vector)
	for _, space := range spaces {
		r.Scan(fsm.Prefix(k.vectors(space)), func(key string, row fsm.Row) bool {
			doc, first := key[len(key)-numberSize-docSize:len(key)-numberSize], key[len(key)-numberSize:]
			passage := int(binary.BigEndian.Uint32([]byte(first)))
			size, rest := cutVarint(row.Value)
			for ; size == len(query) && len(rest) > 0; rest, passage = rest[size:], passage+1 {
				if score := likeness(query, rest[:size]); score > 0 {
					best.offer(scored{place{doc, passage}, score})
				}
			}
			return true
		})
	}
	return best
}

// likeness is the cosine of two vectors, times the length of the first.
func likeness(query, passage []byte) float64 {
	var product, square int
	for i, b := range passage {
		x := int(int8(b))
		product += x * int(int8(query[i]))
		square += x * x
	}
	return float64(product) / math.Sqrt(float64(max(square, 1)))
}
