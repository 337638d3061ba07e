package adapter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxEventBytes has room for an API whose last event repeats the largest answer that we keep.
const maxEventBytes = 2 * maxAnswerBytes

// Event is one server-sent event. Data is good until the next is read.
type Event struct {
	Type string
	Data []byte
}

// Events reads a stream of server-sent events, and holds at most maxEventBytes of one.
type Events struct {
	lines *bufio.Scanner
	event Event
	err   error
	whole []byte // an answer that came in place of the stream, until it is read

	begun    bool // a line has been read
	afterCR  bool // the last line ended in CR, so an LF that follows belongs to it
	searched int  // bytes of the next line that are known not to end it
}

// NewEvents reads events from stream.
func NewEvents(stream io.Reader) *Events {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEventBytes)
	e := &Events{lines: lines}
	lines.Split(e.splitLine)
	return e
}

// splitLine ends a line at LF, CR or CRLF, and never waits to see what follows a CR.
func (e *Events) splitLine(data []byte, _ bool) (advance int, line []byte, err error) {
	start := 0
	if e.afterCR && bytes.HasPrefix(data, []byte("\n")) {
		start = 1
	}
	from := max(start, e.searched)
	length := lineEnd(data[from:])
	if length < 0 {
		e.searched = len(data)
		return 0, nil, nil
	}
	end := from + length
	line = data[start:end]
	if !e.begun {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	e.begun, e.afterCR, e.searched = true, data[end] == '\r', 0
	return end + 1, line, nil
}

// lineEnd is the index of the first CR or LF, or -1.
func lineEnd(data []byte) int {
	// In pieces, so that a stream with only one of the two is not searched to its end for each line.
	const piece = 512
	for from := 0; from < len(data); from += piece {
		next := data[from:min(from+piece, len(data))]
		lf := bytes.IndexByte(next, '\n')
		if cr := bytes.IndexByte(next, '\r'); cr >= 0 && (lf < 0 || cr < lf) {
			return from + cr
		}
		if lf >= 0 {
			return from + lf
		}
	}
	return -1
}

// Next reads an event, and reports whether there was one. An event that the stream's end cuts short is none.
func (e *Events) Next() bool {
	if e.whole != nil {
		e.event, e.whole = Event{Type: Whole, Data: e.whole}, nil
		return true
	}
	e.event = Event{Data: e.event.Data[:0]}
	for e.err == nil && e.lines.Scan() {
		line := e.lines.Bytes()
		if len(line) == 0 && (e.event.Type != "" || len(e.event.Data) > 0) {
			e.event.Data = bytes.TrimSpace(e.event.Data)
			return true
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			e.event.Type = string(value)
		case "data":
			e.addData(value)
		}
	}
	return false
}

func (e *Events) addData(line []byte) {
	if len(e.event.Data)+len(line) > maxEventBytes {
		e.err = errEventTooLarge
		return
	}
	e.event.Data = append(append(e.event.Data, line...), '\n')
}

// Event is the one that Next read.
func (e *Events) Event() Event { return e.event }

// Err is why Next stopped, or nil at a clean end.
func (e *Events) Err() error {
	if e.err != nil {
		return e.err
	}
	if errors.Is(e.lines.Err(), bufio.ErrTooLong) {
		return errEventTooLarge
	}
	return e.lines.Err()
}
