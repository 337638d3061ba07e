package main

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const lineWidth = 80

// paragraph prints words as they come, in wrapped and indented lines.
type paragraph struct {
	indent string
	column int
}

func (p *paragraph) add(word string) {
	// A model's text must not steer the terminal.
	word = strings.Join(strings.FieldsFunc(word, unicode.IsControl), "")
	if p.column+1+utf8.RuneCountInString(word) > lineWidth {
		p.end()
	}
	if p.column == 0 {
		word = p.indent + word
	} else {
		word = " " + word
	}
	fmt.Print(word)
	p.column += utf8.RuneCountInString(word)
}

func (p *paragraph) end() {
	if p.column > 0 {
		fmt.Println()
	}
	p.column = 0
}

// say prints the demo's own words.
func say(format string, args ...any) {
	p := paragraph{indent: "   "}
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		p.add(word)
	}
	p.end()
}
