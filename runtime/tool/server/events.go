package server

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

var dataField = []byte("data:")

// joinedEvents is an event stream with each event's data on one line, which is all the same to JSON.
// mcp-go copies an event's data anew for each line, so an endless event of short lines would
// take a core for hours before it reached the limit on a message.
type joinedEvents struct {
	io.Closer
	source  *bufio.Reader
	pending []byte
	midLine bool
	inData  bool // the line in hand is data
	owesEnd bool // a line of data has been passed on without its end
}

func joinEvents(body io.ReadCloser) io.ReadCloser {
	return &joinedEvents{Closer: body, source: bufio.NewReader(body)}
}

func (j *joinedEvents) Read(p []byte) (int, error) {
	for len(j.pending) == 0 {
		piece, err := j.source.ReadSlice('\n')
		if len(piece) == 0 && !j.owesEnd {
			return 0, err
		}
		j.pending = j.join(piece)
		j.midLine = errors.Is(err, bufio.ErrBufferFull)
	}
	n := copy(p, j.pending)
	j.pending = j.pending[n:]
	return n, nil
}

// join returns what to pass on for a line, or for a piece of a long one.
func (j *joinedEvents) join(piece []byte) []byte {
	var out []byte
	if !j.midLine {
		j.inData = bytes.HasPrefix(piece, dataField)
		switch {
		case j.owesEnd && j.inData:
			out, piece = []byte(" "), piece[len(dataField):]
		case j.owesEnd:
			out = []byte("\n")
		}
	}
	j.owesEnd = j.inData && bytes.HasSuffix(piece, []byte("\n"))
	if j.owesEnd {
		piece = piece[:len(piece)-1]
	}
	return append(out, piece...)
}
