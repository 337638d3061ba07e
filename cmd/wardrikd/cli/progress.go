package cli

import (
	"fmt"
	"time"
)

// progress shows how far a long task has come: on one line of a terminal, and otherwise as a line now and then.
type progress struct {
	term    console
	latest  string
	shown   string
	shownAt time.Time
}

func (c console) progress() *progress { return &progress{term: c} }

// update may be called as often as there is news.
func (p *progress) update(format string, args ...any) {
	p.latest = safeLine(fmt.Sprintf(format, args...))
	pause := 2 * time.Second
	if p.term.screen {
		pause = 100 * time.Millisecond
	}
	if time.Since(p.shownAt) >= pause {
		p.show()
	}
}

func (p *progress) show() {
	switch {
	case p.latest == p.shown:
		return
	case p.term.screen:
		const clearRestOfLine = "\x1b[K"
		fmt.Fprint(p.term.log, "\r", p.latest, clearRestOfLine)
	default:
		fmt.Fprintln(p.term.log, p.latest)
	}
	p.shown, p.shownAt = p.latest, time.Now()
}

// end leaves the last update on show. It may be called more than once.
func (p *progress) end() {
	p.show()
	if p.term.screen && p.shown != "" {
		fmt.Fprintln(p.term.log)
	}
	*p = progress{term: p.term}
}
