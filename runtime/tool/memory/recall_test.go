package memory_test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// labelled is a passage, its path:line, and the question that it answers, if any.
type labelled struct{ place, text, question string }

func readLabelled(t *testing.T) (passages []labelled, files map[string]string) {
	files = map[string]string{}
	var path string
	for line := range strings.Lines(string(must.Get(os.ReadFile("testdata/recall.txt"))(t))) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "# "); ok {
			path = name
		} else if path != "" {
			text, question, _ := strings.Cut(line, " ? ")
			place := fmt.Sprintf("%s:%d", path, strings.Count(files[path], "\n")+1)
			passages = append(passages, labelled{place, text, question})
			files[path] += text + "\n\n"
		}
	}
	return passages, files
}

// plainBM25 has no stems, stop words or neighbours.
func plainBM25(passages []labelled, query string) (places []string) {
	split := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		})
	}
	counts, lengths := map[string]map[string]float64{}, map[string]float64{}
	total, usual := float64(len(passages)), 0.0
	for _, p := range passages {
		for _, word := range split(p.text) {
			if counts[word] == nil {
				counts[word] = map[string]float64{}
			}
			counts[word][p.place]++
			lengths[p.place]++
			usual += 1 / total
		}
	}
	scores := map[string]float64{}
	for _, word := range split(query) {
		matches := float64(len(counts[word]))
		for place, count := range counts[word] {
			scores[place] += math.Log(1+(total-matches+0.5)/(matches+0.5)) *
				count * 2.2 / (count + 1.2*(0.25+0.75*lengths[place]/usual))
		}
	}
	for place := range scores {
		places = append(places, place)
	}
	slices.SortFunc(places, func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	return places[:min(len(places), 5)]
}

// testRecall logs the figures of the guide. WARDRIK_TEST_EMBEDDINGS is the base URL of a server with all-MiniLM-L6-v2.
func testRecall(f fixture) {
	passages, files := readLabelled(f.T)
	measure := func(name string, search func(query string) []string) (inFive int) {
		var first, asked int
		for _, p := range passages {
			if p.question == "" {
				continue
			}
			asked++
			rank := slices.Index(search(p.question), p.place)
			if rank == 0 {
				first++
			}
			if rank >= 0 {
				inFive++
			}
		}
		f.T.Logf("%s: of %d questions on %d passages, %d first and %d in five", name, asked, len(passages), first, inFive)
		return inFive
	}
	search := func(query string) []string { return strings.Fields(f.places(query)) }
	f.DefineAgent(`{"memory": true}`)
	for path, text := range files {
		f.put(path, text)
	}
	plain := measure("plain BM25", func(query string) []string { return plainBM25(passages, query) })
	f.Equal("memory finds more than plain BM25", measure("memory", search) > plain, true)

	address := os.Getenv("WARDRIK_TEST_EMBEDDINGS")
	if address == "" {
		return
	}
	f.Configure(func(s *protocol.Settings) { s.Endpoints[f.Org] = protocol.Endpoint{API: "openai", BaseURL: address} })
	f.DefineAgent(`{"memory": {"embeddings": "` + f.Org + `:all-MiniLM-L6-v2"}}`)
	f.search("x") // catches up on the files
	f.Await("the passages to be embedded", func() (done bool) {
		f.read(func(r *rows.Reader, agent rows.Agent) { done = len(index.NextBatch(r, agent).Texts) == 0 })
		return done
	})
	measure("with embeddings", search)
}
