package client

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/protocol"
)

// Serve offers tools to the agents that the token reaches, until ctx ends. It
// connects again whenever it loses its node, for as long as that takes, and
// returns early only if the tools or the token are refused.
//
// Calls run at the same time, each in its own goroutine. A call's context ends
// when it is cancelled, times out or loses its connection. When ctx ends, Serve
// withdraws the tools, gives running calls ten seconds to finish, and returns nil
// once their functions have.
func (c *Client) Serve(ctx context.Context, tools ...Tool) error {
	if err := checkTools(tools); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	for failures := 0; ; failures++ {
		conn, node, err := c.dial(ctx)
		if err == nil {
			opened := time.Now()
			err = newSocket(conn, tools, c.log, &running).serve(ctx)
			c.passOver(node)
			if time.Since(opened) > time.Second {
				failures = 0
			}
		} else if protocol.TypeOf(err) != protocol.Unavailable && ctx.Err() == nil {
			return err
		}
		if pause(ctx, failures) != nil {
			return nil
		}
		c.log.Warn("worker is connecting again", "err", err)
	}
}

func checkTools(tools []Tool) error {
	var problems protocol.Problems
	if len(tools) == 0 || len(tools) > protocol.MaxWorkerTools {
		problems.Addf("tools", "a worker offers 1 to %d, not %d", protocol.MaxWorkerTools, len(tools))
	}
	seen := map[string]bool{}
	for _, tool := range tools {
		switch path := "tool " + strconv.Quote(tool.name); {
		case tool.run == nil:
			problems.Addf(path, "was not made by NewTool")
		case tool.invalid != nil:
			problems.Addf(path, "%v", tool.invalid)
		case seen[tool.name]:
			problems.Addf(path, "is given twice")
		}
		seen[tool.name] = true
	}
	return problems.Err()
}

func (c *Client) dial(ctx context.Context) (conn *websocket.Conn, node string, err error) {
	err = c.failover(ctx, func(next string) error {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		options := &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: c.authorize(http.Header{})}
		opened, response, err := websocket.Dial(ctx, next+"/v1/workers", options) //nolint:bodyclose // Dial closes it
		switch {
		case err == nil:
			c.reached.Store(true)
			conn, node = opened, next
			return nil
		case response != nil && response.Body != nil:
			return refusal(next, response)
		}
		return &outage{err}
	})
	return conn, node, err
}
