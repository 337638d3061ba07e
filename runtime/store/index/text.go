package index

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/unicode/norm"

	"github.com/wardrikd/wardrik/protocol"
)

// Passages yields the text between blank lines, each piece with the number of its first line.
func Passages(text string) iter.Seq2[int, string] {
	text = strings.TrimPrefix(text, "\ufeff")
	return func(yield func(int, string) bool) {
		var number, first, start, end int
		for line := range strings.Lines(text) {
			number++
			switch blank := strings.TrimSpace(line) == ""; {
			case !blank && first == 0:
				first, start = number, end
			case blank && first != 0:
				if !yield(first, strings.TrimSpace(text[start:end])) {
					return
				}
				first = 0
			}
			end += len(line)
		}
		if first != 0 {
			yield(first, strings.TrimSpace(text[start:]))
		}
	}
}

// words lists a text's words in lower case. A script that does not mark its words with spaces gives
// each character and each pair of them, so that a word of any length is found with no dictionary.
func words(text string) (found []string) {
	text = strings.ToLower(norm.NFKC.String(text))
	word, previous := -1, -1 // where the current word starts, and the unspaced character before this one
	for i, r := range text + " " {
		unspaced := r >= 0xe00 && isUnspaced(r)
		inWord := !unspaced && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r))
		switch {
		case inWord && word < 0:
			word = i
		case !inWord && word >= 0:
			found, word = append(found, text[word:i]), -1
		}
		if !unspaced {
			previous = -1
			continue
		}
		end := i + utf8.RuneLen(r)
		found = append(found, text[i:end])
		if previous >= 0 {
			found = append(found, text[previous:end])
		}
		previous = i
	}
	return found
}

func isUnspaced(r rune) bool {
	const longVowel = 'ー' // both kanas use it, so it is in neither's table
	return r == longVowel || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// term is the hash of a word's stem. The index holds no words, since keys outlast an erasure in the store's metadata.
type term uint64

func (t term) bucket() uint16 { return uint16(t % buckets) }

// stemmer remembers the terms of the words that it has seen.
type stemmer map[string]term

func (s stemmer) term(word string) term {
	if known, ok := s[word]; ok {
		return known
	}
	const longestWord = 64
	env := snowballstem.NewEnv(word)
	switch first, _ := utf8.DecodeRuneInString(word); {
	case len(word) > longestWord:
	case unicode.Is(unicode.Latin, first):
		english.Stem(env)
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	}
	sum := sha256.Sum256([]byte(env.Current()))
	s[word] = term(binary.BigEndian.Uint64(sum[:]))
	return s[word]
}

// stopWords say little, and would each have a search read most of the index.
var stopWords = strings.Fields(`a about am an and are as at be been by can could did do does for from had has have he
	her his how i if in is it its me my of on or our s she should so t that the their them they this to us was we were
	what when where which who why will with would you your`)

// queryTerms leaves out stop words, unless the query has no others.
func queryTerms(query string) (terms []term) {
	const most = 128
	all := words(query)
	telling := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(stopWords, word) })
	if len(telling) == 0 {
		telling = all
	}
	stems := stemmer{}
	for _, word := range telling {
		if t := stems.term(word); len(terms) < most && !slices.Contains(terms, t) {
			terms = append(terms, t)
		}
	}
	return terms
}

// excerpt is the part of a passage that has the most of the terms.
func excerpt(passage string, terms []term) string {
	if len(passage) <= protocol.MaxExcerptBytes {
		return passage
	}
	best, most, stems := "", -1, stemmer{}
	for start := 0; start < len(passage) && most < len(terms); start += protocol.MaxExcerptBytes / 2 {
		window := strings.ToValidUTF8(passage[start:min(start+protocol.MaxExcerptBytes, len(passage))], "")
		found := map[term]bool{}
		for _, word := range words(window) {
			if t := stems.term(word); slices.Contains(terms, t) {
				found[t] = true
			}
		}
		if len(found) > most {
			best, most = window, len(found)
		}
	}
	return best
}
