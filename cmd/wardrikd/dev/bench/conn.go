package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
	"time"
)

// conn is one HTTP/1.1 connection, for one goroutine. The load shares its cores
// with the nodes, so a request is one write and one read, and reuses its buffers.
type conn struct {
	ctx            context.Context
	address, token string
	patience       time.Duration
	// retriesOverload makes it ask again when it is refused for load, as it may while it prepares a row.
	retriesOverload bool

	socket  net.Conn // nil until the next request dials
	release func() bool
	in      *bufio.Reader
	out     []byte
	body    []byte
}

// refusal is an answer that is not a success.
type refusal struct {
	status     int
	retryAfter bool
	text       string
}

func (r *refusal) Error() string { return r.text }

// heading is what matters of a response's status line and headers.
type heading struct {
	status, length      int
	closing, retryAfter bool
}

// do returns the body of a success, which is good until the next request.
func (c *conn) do(method, path, body string) ([]byte, error) {
	h, err := c.begin(method, path, "", body)
	if err != nil {
		return nil, err
	}
	return c.finish(h, method, path)
}

// begin sends a request, and reads up to the body of a success.
func (c *conn) begin(method, path, header, body string) (heading, error) {
	for began := time.Now(); ; {
		h, err := c.send(method, path, header, body)
		if err == nil && h.status >= 300 {
			_, err = c.finish(h, method, path)
		}
		if !c.retriesOverload || !isOrderly(err) || time.Since(began) > c.patience ||
			pause(c.ctx, 100*time.Millisecond) != nil {
			return h, err
		}
	}
}

func (c *conn) finish(h heading, method, path string) ([]byte, error) {
	c.body = slices.Grow(c.body[:0], h.length)[:h.length]
	_, err := io.ReadFull(c.in, c.body)
	if err != nil || h.closing {
		c.close()
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if h.status >= 300 {
		return nil, &refusal{
			h.status, h.retryAfter, fmt.Sprintf("%s %s: %d %.300s", method, path, h.status, bytes.TrimSpace(c.body)),
		}
	}
	return c.body, nil
}

// follow subscribes to a stream of events, and gives the connection over to it.
func (c *conn) follow(path string) (*bufio.Scanner, error) {
	if _, err := c.begin("GET", path, "Accept: text/event-stream\r\n", ""); err != nil {
		return nil, err
	}
	return bufio.NewScanner(httputil.NewChunkedReader(c.in)), c.socket.SetDeadline(time.Time{})
}

// awaitLine reads a stream up to a line that holds text.
func awaitLine(stream *bufio.Scanner, text string) error {
	for wanted := []byte(text); stream.Scan(); {
		if bytes.Contains(stream.Bytes(), wanted) {
			return nil
		}
	}
	return fmt.Errorf("a stream ended without %s (error: %w)", text, stream.Err())
}

func (c *conn) send(method, path, header, body string) (h heading, err error) {
	if err := c.dial(); err != nil {
		return h, err
	}
	c.out = c.out[:0]
	for _, piece := range [...]string{
		method, " ", path, " HTTP/1.1\r\nHost: ", c.address, "\r\nAuthorization: Bearer ", c.token, "\r\n",
		header, "Content-Length: ", strconv.Itoa(len(body)), "\r\n\r\n", body,
	} {
		c.out = append(c.out, piece...)
	}
	_ = c.socket.SetDeadline(time.Now().Add(c.patience)) // if the socket is closed, the write says so
	if _, err = c.socket.Write(c.out); err == nil {
		h, err = readHeading(c.in)
	}
	if err != nil {
		c.close()
		return h, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return h, nil
}

func readHeading(in *bufio.Reader) (h heading, _ error) {
	for {
		text, err := in.ReadSlice('\n')
		name, value, _ := bytes.Cut(bytes.TrimSpace(text), []byte(" "))
		switch string(name) {
		case "":
			return h, err
		case "HTTP/1.1":
			h.status, err = strconv.Atoi(string(value[:min(3, len(value))]))
		case "Content-Length:":
			h.length, err = strconv.Atoi(string(value))
		case "Connection:":
			h.closing = string(value) == "close"
		case "Retry-After:":
			h.retryAfter = true
		}
		if err != nil {
			return h, err
		}
	}
}

func (c *conn) dial() error {
	if c.socket != nil {
		return nil
	}
	socket, err := (&net.Dialer{Timeout: c.patience}).DialContext(c.ctx, "tcp", c.address)
	if err != nil {
		return err
	}
	c.socket, c.in = socket, bufio.NewReader(socket)
	c.release = context.AfterFunc(c.ctx, func() { socket.Close() })
	return nil
}

func (c *conn) close() {
	if c.socket != nil {
		c.release()
		c.socket.Close()
		c.socket = nil
	}
}
