package routes

import (
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/protocol"
)

// serveWorker hands the connection to the runtime, once that has authorized it.
func serveWorker(c *Call) error {
	var upgraded bool
	var refusal error
	closed := func() {}
	defer func() { closed() }()
	err := c.Scope.ServeWorker(c.Ctx, func() (conn *websocket.Conn, err error) {
		conn, refusal = c.upgrade()
		upgraded = refusal == nil
		if upgraded {
			closed = c.host.Telemetry.SocketOpened()
		}
		return conn, refusal
	})
	switch {
	case upgraded:
		return nil // the socket's close frame has said why it ended
	case refusal != nil:
		return refusal
	}
	return err
}

func (c *Call) upgrade() (*websocket.Conn, error) {
	r, w := c.HTTP.Request(), &handshakeWriter{ResponseWriter: c.HTTP.Response()}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		// Another site's page can borrow a session's cookie, but not a bearer token.
		InsecureSkipVerify: !c.host.Sessions || c.host.TrustsOrigin(r.Header.Get("Origin")),
	})
	switch why := strings.TrimSpace(w.why.String()); {
	case err == nil:
		return conn, nil
	case w.refused == http.StatusUpgradeRequired || w.refused == http.StatusMethodNotAllowed:
		return nil, InvalidAs(
			http.StatusUpgradeRequired,
			"this route is a WebSocket; connect over HTTP/1.1 with Upgrade: websocket",
		)
	case w.refused == http.StatusBadRequest:
		return nil, protocol.Errorf(protocol.InvalidRequest, "%.300s", why)
	case w.refused == http.StatusForbidden:
		return nil, protocol.Errorf(protocol.Forbidden, "%.300s", why)
	}
	return nil, err
}

// handshakeWriter holds back the plain text with which a handshake is refused,
// so that the refusal can have the shape of every other error.
type handshakeWriter struct {
	http.ResponseWriter
	refused int
	why     strings.Builder
}

func (w *handshakeWriter) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.refused = status
}

func (w *handshakeWriter) Write(text []byte) (int, error) { return w.why.Write(text) }

func (w *handshakeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
