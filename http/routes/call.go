package routes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
)

// Call is one request for an operation, as its handler sees it.
type Call struct {
	Op     *Operation
	HTTP   echo.Context
	Ctx    context.Context
	Scope  *api.Scope      // the caller's operations; nil if the route is public
	Target protocol.Target // zero unless the path names an agent
	Query  url.Values

	host  *Host
	share share
	// reading is set once the body has been asked for.
	reading bool
}

// Header returns a header of the request.
func (c *Call) Header(name string) string { return c.HTTP.Request().Header.Get(name) }

// Body reads the whole body, and then waits for the call's turn. Every handler of JSON begins with it.
func (c *Call) Body() ([]byte, error) {
	data, err := c.readBody()
	if err != nil {
		return nil, err
	}
	return data, c.awaitTurn()
}

// readBody takes memory as bytes arrive, not as they are promised.
func (c *Call) readBody() ([]byte, error) {
	r := c.HTTP.Request()
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(c.maxBody()):
		return nil, c.tooLarge()
	}
	c.reading = true
	limited := io.LimitReader(r.Body, int64(c.maxBody())+1)
	data, err := io.ReadAll(&meteredBody{Reader: limited, share: &c.share, promised: int(r.ContentLength)})
	switch {
	case len(data) > c.maxBody():
		return nil, c.tooLarge()
	case protocol.TypeOf(err) == protocol.Unavailable:
		c.share.releaseBytes()
		// A client that sends again at once would keep the node busy with bodies to throw away.
		c.share.node.Admission().HoldOff(c.Ctx)
		c.discardBody()
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, protocol.Errorf(
			protocol.InvalidRequest,
			"body: did not arrive within %g s",
			c.host.Timeouts.Body.Seconds(),
		)
	case err != nil:
		return nil, protocol.Errorf(protocol.InvalidRequest, "body: could not be read: %v", err)
	}
	return data, nil
}

func (c *Call) maxBody() int { return cmp.Or(c.Op.MaxBody, protocol.MaxBodyBytes) }

func (c *Call) tooLarge() error {
	c.share.releaseBytes()
	c.discardBody()
	return InvalidAs(
		http.StatusRequestEntityTooLarge,
		"body: is larger than the limit of %d MB",
		c.maxBody()>>20,
	)
}

// decode reads the body as JSON, whatever its Content-Type says.
func (c *Call) decode(s *shape.Shape, into any) error {
	data, err := c.Body()
	if err != nil {
		return err
	}
	return c.share.onCore(c.Ctx, len(data) > SmallBody, func() error {
		err := s.Decode(data, into)
		if definition, ok := into.(*protocol.Definition); ok {
			return refuseDefinition(*definition, err)
		}
		return err
	})
}

// refuseDefinition completes the error of decoding a definition. An unknown key
// may be a feature that this server lacks; wrong types come with the wrong values.
func refuseDefinition(partial protocol.Definition, err error) error {
	mismatch, ok := errors.AsType[*shape.Mismatch](err)
	switch {
	case !ok:
		return err
	case len(mismatch.Unknown) > 0:
		return protocol.Errorf(protocol.NotSupported, "%v", mismatch.Unknown.Err())
	}
	mismatch.Add(api.CheckDefinition(partial))
	return mismatch
}

// identify gives a message that has no ID that of the Idempotency-Key header.
func (c *Call) identify(ask *protocol.Ask) error {
	key := c.Header("Idempotency-Key")
	if ask.ID != "" || key == "" {
		return nil
	}
	ask.ID = key
	return protocol.ValidateName("Idempotency-Key", key)
}

// ifMatch returns the version that the request is conditional on, or "".
func (c *Call) ifMatch() (string, error) {
	tag := c.Header("If-Match")
	if tag == "" || tag == "*" {
		return "", nil
	}
	// A proxy that compresses a response marks its tag as weak.
	version := strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
	if version == "" || strings.ContainsAny(version, `",`) {
		return "", protocol.Errorf(
			protocol.InvalidRequest,
			"If-Match: must be one ETag, as a GET of this route gave it",
		)
	}
	return version, nil
}

func (c *Call) setETag(version string) { c.HTTP.Response().Header().Set("ETag", `"`+version+`"`) }
