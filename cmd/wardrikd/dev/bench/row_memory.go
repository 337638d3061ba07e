package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// memorySearch times searches of one agent's passages. Their words follow Zipf's law, as those of a language do,
// and so do the queries'. None is a stop word, so a query's commonest words are in most of the passages.
func memorySearch(ctx context.Context, b *bench) error {
	const agent, passagesInFile, wordsInPassage, wordsInQuery, vocabulary = "bench/memory", 500, 20, 5, 20_000
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	turns, err := r.glance(ctx, plain, 1)
	if err != nil {
		return err
	}
	definition := protocol.Definition{Model: "test:echo", Memory: &protocol.Memory{}}
	if _, err := r.admin.Define(ctx, agent, definition); err != nil {
		return err
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, vocabulary)
	words := func(count int) (text string) {
		for range count {
			text += fmt.Sprintf("w%d ", zipf.Uint64())
		}
		return text
	}
	files := b.count(100_000 / passagesInFile)
	for i := range files {
		var text strings.Builder
		for range passagesInFile {
			text.WriteString(words(wordsInPassage) + "\n\n")
		}
		if err := r.admin.WriteFile(ctx, agent, fmt.Sprintf("notes/%d.md", i), text.String()); err != nil {
			return err
		}
	}
	searches, err := sample(b.count(300), func(int) error {
		query := words(wordsInQuery)
		found, err := r.admin.SearchMemory(ctx, agent, query, 0)
		if err == nil && len(found.Hits) == 0 {
			return fmt.Errorf("nothing matches %q", query)
		}
		return err
	})
	if err != nil {
		return err
	}
	b.print(line{what: fmt.Sprintf("A search of %d passages", files*passagesInFile), spread: searches})
	b.print(line{what: "Its p50, in plain turns", value: ratio(searches.p50, turns.p50), target: "10×"})
	return nil
}
