package admit

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/fsm"
)

const (
	// unpacedBytes is what may be read without a share of the cores: about as much work as one turn of an agent.
	unpacedBytes = 64 << 10
	// rowBytes stands for the work of finding a row, whatever its size.
	rowBytes = 1 << 10
)

// PaceRows returns a reader, for one goroutine, that goes on only on an org's share of the cores once it has read
// more than a little. So no list, search or export keeps the cores from other orgs' turns. Call done at the end.
func (c *Control) PaceRows(ctx context.Context, org string, from fsm.Reader) (paced fsm.Reader, done func()) {
	terms, _ := ctx.Value(termsKey{}).(ReadTerms)
	pacer := c.PaceReading(cmp.Or(terms.Org, org))
	return &pacedRows{Reader: from, ctx: ctx, pacer: pacer, note: terms.Note}, pacer.Pause
}

// ReadTerms is how one request's long reads differ from the usual. Each field may be zero.
type ReadTerms struct {
	// Org is whose share they use.
	Org string
	// Note is told the size of each row before it is paced. An error ends the reading.
	Note func(bytes int) error
}

type termsKey struct{}

// WithReadTerms returns a context under which PaceRows follows terms.
func WithReadTerms(ctx context.Context, terms ReadTerms) context.Context {
	return context.WithValue(ctx, termsKey{}, terms)
}

type pacedRows struct {
	fsm.Reader
	ctx   context.Context
	pacer *Pacer
	note  func(bytes int) error // may be nil
	read  int
}

func (p *pacedRows) Get(key string) (fsm.Row, error) {
	row, err := p.Reader.Get(key)
	if err != nil {
		return row, err
	}
	return row, p.count(row)
}

func (p *pacedRows) Scan(keys fsm.Range, visit func(string, fsm.Row) bool) error {
	stopped := p.count(fsm.Row{})
	if stopped != nil {
		return stopped
	}
	err := p.Reader.Scan(keys, func(key string, row fsm.Row) bool {
		stopped = p.count(row)
		return stopped == nil && visit(key, row)
	})
	return cmp.Or(err, stopped)
}

func (p *pacedRows) count(row fsm.Row) error {
	if p.read += rowBytes + len(row.Value); p.read <= unpacedBytes {
		return nil
	}
	if p.note != nil {
		if err := p.note(len(row.Value)); err != nil {
			return err
		}
	}
	return p.pacer.Proceed(p.ctx)
}
