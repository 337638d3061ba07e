package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// saturation and lengthWeight are BM25's k1 and b, at their usual values.
	saturation, lengthWeight = 1.2, 0.75
	// neighbourWeight is how much of the scores of the passages before and after it a matching passage gains.
	neighbourWeight = 0.2
	// candidates is how many passages each way of ranking puts forward.
	candidates = 2 * protocol.MaxHits
)

// Query is a search.
type Query struct {
	Text string
	// Vector, unless nil, is the embedding of Text.
	Vector []float32
	// Folder is the personal folder that is searched beside the common files, if any. Everyone's are with All.
	Folder string
	All    bool
	Limit  int
}

// spaces lists prefixes of the docs that the query may see.
func (q Query) spaces() []string {
	switch {
	case q.All:
		return []string{""}
	case q.Folder == "":
		return []string{hash("")}
	}
	return []string{hash(""), hash(q.Folder)}
}

// Search returns the best passages. It reads the postings of the query's terms, and only the files that it returns.
// r must be a consistent view.
func Search(r *rows.Reader, agent rows.Agent, q Query) []protocol.Hit {
	k, terms := keysOf(agent), queryTerms(q.Text)
	ranked := byWords(r, k, q.spaces(), terms)
	if q.Vector != nil {
		ranked = fuse(ranked, byMeaning(r, k, q.spaces(), q.Vector))
	}
	hits := []protocol.Hit{}
	for _, found := range ranked {
		if len(hits) == q.Limit {
			break
		}
		var d struct {
			Path string `json:"path"`
		}
		r.Load(k.document(found.doc), &d)
		if q.Folder != "" && r.Get(agent.File(q.Folder+d.Path)).Revision != 0 {
			continue // the sender's own copy stands in its place
		}
		var file rows.File
		r.Load(agent.File(d.Path), &file)
		number := 0
		for line, passage := range Passages(string(r.Get(agent.FileText(d.Path)).Value)) {
			if number == found.passage {
				hits = append(hits, protocol.Hit{
					Path: d.Path, Line: line, Excerpt: excerpt(passage, terms), Score: found.score, Outside: file.Outside,
				})
				break
			}
			number++
		}
	}
	return hits
}

// place is a passage of a file.
type place struct {
	doc     string
	passage int
}

type scored struct {
	place
	score float64
}

// ranking is the best candidates so far, best first.
type ranking []scored

func (best *ranking) offer(s scored) {
	if len(*best) == candidates && s.score < (*best)[candidates-1].score {
		return
	}
	at, _ := slices.BinarySearchFunc(*best, s, func(a, b scored) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.doc, b.doc), cmp.Compare(a.passage, b.passage))
	})
	*best = slices.Insert(*best, at, s)
	*best = (*best)[:min(len(*best), candidates)]
}

// byWords ranks by BM25, with a little of each passage's neighbours.
func byWords(r *rows.Reader, k keys, spaces []string, terms []term) (best ranking) {
	var passages, words float64
	for _, space := range spaces {
		r.Scan(fsm.Prefix(k.totals(space)), func(_ string, row fsm.Row) bool {
			totals := fsm.Counters(row.Value, 2)
			passages, words = passages+float64(totals[0]), words+float64(totals[1])
			return true
		})
	}
	scores := map[string][]float32{} // by doc and passage
	for _, t := range terms {
		files, matches := readPostings(r, k, spaces, t)
		rarity := math.Log(1 + (passages-matches+0.5)/(matches+0.5))
		for _, file := range files {
			scores[file.doc] = addScores(scores[file.doc], file.postings, rarity, words/passages)
		}
	}
	for doc, own := range scores {
		for i, score := range own {
			if score == 0 {
				continue
			}
			var around float32
			if i > 0 {
				around += own[i-1]
			}
			if i+1 < len(own) {
				around += own[i+1]
			}
			best.offer(scored{place{doc, i}, float64(score + neighbourWeight*around)})
		}
	}
	return best
}

type filePostings struct {
	doc      string
	postings []byte
}

// readPostings returns a term's postings in each file, and how many passages have it.
func readPostings(r *rows.Reader, k keys, spaces []string, t term) (files []filePostings, matches float64) {
	varints := 0
	for _, space := range spaces {
		r.Scan(fsm.Prefix(k.postings(t.bucket(), space)), func(key string, row fsm.Row) bool {
			postings := postingsOf(row.Value, t)
			if postings != nil {
				files = append(files, filePostings{key[len(key)-docSize:], slices.Clone(postings)})
			}
			for _, b := range postings {
				if b < 0x80 { // a varint's last byte
					varints++
				}
			}
			return true
		})
	}
	return files, float64(varints / 3)
}

func addScores(scores []float32, postings []byte, rarity, usualLength float64) []float32 {
	for len(postings) > 0 {
		var passage, count, length int
		passage, postings = cutVarint(postings)
		count, postings = cutVarint(postings)
		length, postings = cutVarint(postings)
		if missing := passage + 1 - len(scores); missing > 0 {
			scores = append(scores, make([]float32, missing)...)
		}
		damping := saturation * (1 - lengthWeight + lengthWeight*float64(length)/usualLength)
		scores[passage] += float32(rarity * float64(count) * (saturation + 1) / (float64(count) + damping))
	}
	return scores
}

// fuse gives words and meaning an equal say. Models differ in how alike they find unrelated texts,
// so likeness is counted from that of the last candidate.
func fuse(words, meaning ranking) (best ranking) {
	sums := map[place]float64{}
	for _, s := range words {
		sums[s.place] += s.score / words[0].score / 2
	}
	var floor float64
	if len(meaning) == candidates {
		floor = meaning[candidates-1].score
	}
	for _, s := range meaning {
		if s.score > floor {
			sums[s.place] += (s.score - floor) / (meaning[0].score - floor) / 2
		}
	}
	for at, sum := range sums {
		best.offer(scored{at, sum})
	}
	return best
}
