package routes

import (
	"io"
	"net/http"
	"time"
)

const backupType = "application/octet-stream"

func init() { register(backupOperations) }

func backupOperations() []*Operation {
	return []*Operation{{
		ID: "deployment.backup", Route: "GET /v1/deployment/backup",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		Summary: "Take a backup",
		Description: "Streams the cluster's whole state as of one moment, sealed with its key. If it fails midway, " +
			"the connection is broken off.",
		Handler: Handler{Gives: backupType, Serve: serveBackup},
	}, {
		ID: "deployment.restore", Route: "PUT /v1/deployment/backup",
		Role: Deployment, Status: http.StatusNoContent, Urgency: Vital, Once: true,
		Summary: "Restore a backup",
		Description: "Needs a cluster that has no agents, and replaces its tokens, secrets and Settings too. The " +
			"backup is verified whole before anything changes. The limit on bodies does not apply.",
		Handler: Handler{Takes: backupType, Serve: serveRestore},
	}}
}

func serveBackup(c *Call) error {
	return serveDownload(c, backupType, "wardrik.backup", func(to io.Writer) error { return c.Scope.Backup(c.Ctx, to) })
}

// serveDownload sends what write writes as a file, and breaks off the connection if that fails midway.
func serveDownload(c *Call, mediaType, filename string, write func(io.Writer) error) error {
	response := c.HTTP.Response()
	if c.HTTP.Request().Method == http.MethodHead {
		return InvalidAs(http.StatusMethodNotAllowed, "this is fetched with GET, not HEAD")
	}
	err := write(download{c, mediaType, filename})
	if err == nil || !response.Committed {
		return err
	}
	// With its deadline past, the server cannot end the body in good order, so the client knows that it has only a
	// part.
	_ = http.NewResponseController(response.Writer).SetWriteDeadline(time.Unix(1, 0))
	c.host.Logger.Warn("a download was cut short", "file", filename, "err", err)
	return nil
}

// download is a response of any length, each part of which the client must take in time.
type download struct {
	*Call
	mediaType, filename string
}

func (d download) Write(p []byte) (int, error) {
	w := d.HTTP.Response()
	if !w.Committed {
		w.Header().Set("Content-Type", d.mediaType)
		w.Header().Set("Content-Disposition", `attachment; filename="`+d.filename+`"`)
		d.host.send(d.HTTP, http.StatusOK, nil)
	}
	_ = http.NewResponseController(w.Writer).SetWriteDeadline(d.host.writeDeadline(len(p)))
	return w.Write(p)
}

func serveRestore(c *Call) error {
	body := &upload{Call: c}
	err := c.Scope.Restore(c.Ctx, body)
	if err == nil {
		c.Send(c.Op.Status, nil)
	} else {
		body.discard()
	}
	return err
}

// upload is a body of any length, which may take as long as it keeps coming.
type upload struct {
	*Call
	begun bool
}

// discard reads the rest, since most clients read no answer until they have sent it all. The last deadline bounds it.
func (u *upload) discard() {
	if request := u.HTTP.Request(); u.begun || request.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, request.Body)
	}
}

func (u *upload) Read(p []byte) (int, error) {
	u.begun = true
	control := http.NewResponseController(u.HTTP.Response().Writer)
	_ = control.SetReadDeadline(time.Now().Add(u.host.Timeouts.Body))
	n, err := u.HTTP.Request().Body.Read(p)
	if err == io.EOF { //nolint:errorlint // as io.Reader says
		_ = control.SetReadDeadline(time.Time{}) // or it would end the request's context while the restore runs
	}
	return n, err
}
