package slacktest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// Event wraps an event as Slack sends it.
func Event(event Object) Object {
	return Object{"type": "event_callback", "team_id": Team, "event": event}
}

// Click is a user's click on a message's control. value is the option that they chose, if it is a menu.
func (s *Server) Click(user string, m Message, action, value, note string) Object {
	return Object{
		"type": "block_actions", "team": Object{"id": Team}, "user": Object{"id": user},
		"channel": Object{"id": m.Room}, "message": Object{"ts": m.TS, "thread_ts": m.Thread},
		"state": Object{"values": Object{"note": Object{"note": Object{"value": note}}}},
		"actions": []Object{{
			"action_id": action, "action_ts": s.Timestamp(), "value": m.Control(action).Value,
			"selected_option": Object{"value": value},
		}},
	}
}

// Sign returns the request that brings a payload over the Events API.
func Sign(payload Object, secret string, at time.Time) (header http.Header, body []byte) {
	body, _ = json.Marshal(payload)
	if payload["type"] == "block_actions" {
		body = []byte(url.Values{"payload": {string(body)}}.Encode())
	}
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	return http.Header{
		"X-Slack-Request-Timestamp": {fmt.Sprint(at.Unix())}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))},
	}, body
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	err = wsjson.Write(r.Context(), conn, Object{"type": "hello"})
	s.locked(func() { s.socket = conn })
	for err == nil {
		var ack map[string]string
		err = wsjson.Read(r.Context(), conn, &ack)
		s.locked(func() { s.acked[ack["envelope_id"]] = true })
	}
}

// Push sends a payload over the newest socket, again and again until it is acknowledged. sent runs after the first try.
func (s *Server) Push(ctx context.Context, payload Object, sent func()) error {
	const poll, pollsPerTry = 10 * time.Millisecond, 30
	id := s.Timestamp()
	for polls := 0; ctx.Err() == nil; polls++ {
		var conn *websocket.Conn
		var acked bool
		s.locked(func() { conn, acked = s.socket, s.acked[id] })
		if acked {
			return nil
		}
		if conn != nil && polls%pollsPerTry == 0 {
			err := wsjson.Write(ctx, conn, Object{"envelope_id": id, "type": "events_api", "payload": payload})
			if err == nil && sent != nil {
				sent()
				sent = nil
			}
		}
		time.Sleep(poll)
	}
	return ctx.Err()
}

// Refresh asks for a new socket, as Slack does every few hours.
func (s *Server) Refresh(ctx context.Context) error {
	var conn *websocket.Conn
	s.locked(func() { conn = s.socket })
	return wsjson.Write(ctx, conn, Object{"type": "disconnect", "reason": "refresh_requested"})
}
