package api

import (
	"slices"
	"sync"

	"github.com/wardrikd/wardrik/runtime/conversation"
)

// pushed joins what an owner has pushed and the reader has not taken yet. It holds no more than a stream may
// without asking.
type pushed struct {
	// ready is signalled when there is something to take.
	ready chan struct{}

	mu              sync.Mutex
	text, reasoning []byte
	reports         []conversation.Report
}

// put reports whether there was room. It never waits.
func (p *pushed) put(news conversation.Tail) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.text)+len(p.reasoning)+news.Size() > streamPageBytes {
		return false
	}
	p.text, p.reasoning = append(p.text, news.Text...), append(p.reasoning, news.Reasoning...)
	for _, report := range news.Reports {
		replaced := func(older conversation.Report) bool { return older.Tool.Call.ID == report.Tool.Call.ID }
		p.reports = append(slices.DeleteFunc(p.reports, replaced), report)
	}
	select {
	case p.ready <- struct{}{}:
	default:
	}
	return true
}

func (p *pushed) take() conversation.Tail {
	p.mu.Lock()
	defer p.mu.Unlock()
	news := conversation.Tail{Text: string(p.text), Reasoning: string(p.reasoning), Reports: p.reports}
	p.text, p.reasoning, p.reports = p.text[:0], p.reasoning[:0], nil
	return news
}
