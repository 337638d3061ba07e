package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/runtime/channel"
)

const (
	maxEnvelopeBytes = 1 << 20
	pingInterval     = 15 * time.Second
)

var errRefresh = errors.New("a new socket was asked for")

type envelope struct {
	ID      string          `json:"envelope_id"`
	Type    string          `json:"type"`
	Reason  string          `json:"reason"`
	Payload json.RawMessage `json:"payload"`
}

func (w *workspace) Listen(
	ctx context.Context, self channel.Identity, opened func(), take func(context.Context, channel.Input) error,
) error {
	conn, err := w.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxEnvelopeBytes)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return keepPinging(ctx, conn) })
	group.Go(func() error {
		for {
			var e envelope
			if err := wsjson.Read(ctx, conn, &e); err != nil {
				return err
			}
			switch {
			case e.Type == "hello":
				opened()
			case e.Type == "disconnect" && e.Reason == "link_disabled":
				return errors.New("the app has Socket Mode turned off")
			case e.Type == "disconnect":
				return errRefresh
			case e.ID != "":
				// What cannot be read would be no better a second time. What is not committed, Slack sends again.
				delivery, _ := read(e.Payload, self)
				if err := take(ctx, delivery.Input); err != nil {
					continue
				}
				if err := wsjson.Write(ctx, conn, map[string]string{"envelope_id": e.ID}); err != nil {
					return err
				}
			}
		}
	})
	if err := group.Wait(); !errors.Is(err, errRefresh) {
		return err
	}
	return nil
}

func (w *workspace) dial(ctx context.Context) (conn *websocket.Conn, err error) {
	err = w.call(ctx, "apps.connections.open", func(ctx context.Context) error {
		_, address, err := w.api.StartSocketModeContext(ctx)
		if err != nil {
			return err
		}
		//nolint:bodyclose // the connection owns the body
		conn, _, err = websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: w.client})
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return failure.Err // the address has a ticket in it
		}
		return err
	})
	return conn, err
}

// keepPinging finds out a socket that has died without closing.
func keepPinging(ctx context.Context, conn *websocket.Conn) error {
	for {
		select {
		case <-time.After(pingInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
		limited, cancel := context.WithTimeout(ctx, pingInterval)
		err := conn.Ping(limited)
		cancel()
		if err != nil {
			return fmt.Errorf("no answer to a ping: %w", err)
		}
	}
}
