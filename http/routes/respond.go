package routes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
)

const jsonType = "application/json"

type errorResponse struct {
	Error protocol.Error `json:"error" doc:"What went wrong."`
}

// statusError is an invalid request that has a status more exact than 400.
type statusError struct {
	status int
	error
}

func (e *statusError) Unwrap() error { return e.error }

// InvalidAs returns an invalid request that is answered with the given status.
func InvalidAs(status int, format string, args ...any) error {
	return &statusError{status, protocol.Errorf(protocol.InvalidRequest, format, args...)}
}

func statusOf(kind protocol.ErrorType) int {
	switch kind {
	case protocol.InvalidRequest:
		return http.StatusBadRequest
	case protocol.Unauthorized:
		return http.StatusUnauthorized
	case protocol.Forbidden, protocol.QuotaExceeded:
		return http.StatusForbidden
	case protocol.NotFound:
		return http.StatusNotFound
	case protocol.Conflict:
		return http.StatusConflict
	case protocol.RateLimited:
		return http.StatusTooManyRequests
	case protocol.NotSupported:
		return http.StatusNotImplemented
	case protocol.Unavailable, protocol.UpgradeNeeded:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// explain returns what the caller is told of err. What is our own fault goes to the log.
func (h *Host) explain(c echo.Context, err error) *protocol.Error {
	known, ok := errors.AsType[*protocol.Error](err)
	if !ok && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		if cause, ok := errors.AsType[*protocol.Error](context.Cause(c.Request().Context())); ok {
			return cause
		}
		return protocol.Errorf(protocol.Unavailable, "the request was cut short, and may have taken effect")
	}
	if ok && known.Type != protocol.Internal {
		return known
	}
	id := c.Response().Header().Get("Request-Id")
	h.Logger.Error("request failed", "method", c.Request().Method, "route", c.Path(), "request_id", id, "err", err)
	if ok {
		return known
	}
	return protocol.Errorf(protocol.Internal, "the node failed; its log has the cause under request ID %s", id)
}

// Fail answers with err, unless an answer has begun.
func (h *Host) Fail(c echo.Context, err error) { h.failWith(c, err, nil) }

// failWith is Fail for an operation that may have its own ErrorBody.
func (h *Host) failWith(c echo.Context, err error, errorBody func(*protocol.Error) any) {
	told := h.explain(c, err)
	if c.Response().Committed {
		return
	}
	status := statusOf(told.Type)
	if exact, ok := errors.AsType[*statusError](err); ok {
		status = exact.status
	}
	if status == http.StatusUnauthorized && !h.Sessions {
		c.Response().Header().Set("WWW-Authenticate", "Bearer")
	}
	var body any = errorResponse{*told}
	if errorBody != nil {
		body = errorBody(told)
	}
	_ = h.sendJSON(c, status, body) // strings always encode
}

func (h *Host) sendJSON(c echo.Context, status int, body any) error {
	var out bytes.Buffer
	if err := encode(&out, body); err != nil {
		return err
	}
	h.sendEncoded(c, status, out.Bytes())
	return nil
}

// answer sends an operation's result. A large read needs room for as long as its client takes over it.
func (c *Call) answer(body any) error {
	var out bytes.Buffer
	if err := c.share.onCore(c.Ctx, c.share.readMuch, func() error { return encode(&out, body) }); err != nil {
		return err
	}
	c.share.leaveGate()
	if out.Len() > SmallBody && c.Op.isOrdinaryRead() {
		if err := c.share.takeBytes(out.Len()); err != nil {
			return err
		}
	}
	c.host.sendEncoded(c.HTTP, c.Op.Status, out.Bytes())
	return nil
}

func (h *Host) sendEncoded(c echo.Context, status int, body []byte) {
	header := c.Response().Header()
	header.Set("Content-Type", jsonType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	h.send(c, status, body)
}

// encode appends v as one line of JSON.
func encode(out *bytes.Buffer, v any) error {
	if err := plainjson.NewEncoder(out).Encode(v); err != nil {
		return fmt.Errorf("encode response: %w", err)
	}
	return nil
}

// SendJSON answers with a body in another protocol's shape.
func (c *Call) SendJSON(status int, body any) error { return c.host.sendJSON(c.HTTP, status, body) }

// Send answers with a body that is ready, under the Content-Type that the handler has set.
func (c *Call) Send(status int, body []byte) { c.host.send(c.HTTP, status, body) }

// send writes a response. If that fails the client is gone, and there is no one to tell.
func (h *Host) send(c echo.Context, status int, body []byte) {
	w := c.Response()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = http.NewResponseController(w.Writer).SetWriteDeadline(h.writeDeadline(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (h *Host) writeDeadline(size int) time.Time {
	return time.Now().Add(h.Timeouts.Write + time.Duration(size>>18)*h.Timeouts.PerPart)
}
