package httpapi

import (
	"io"
	"net/http"
	"time"
)

const backupType = "application/octet-stream"

func backupOperations() []*operation {
	return []*operation{{
		id: "deployment.backup", route: "GET /v1/deployment/backup", role: deployment, status: http.StatusOK,
		summary:     "Take a backup",
		description: "Streams the cluster's whole state as of one moment, sealed with its key. If it fails midway, the connection is broken off.",
		handler:     handler{gives: backupType, serve: serveBackup},
	}, {
		id: "deployment.restore", route: "PUT /v1/deployment/backup", role: deployment, status: http.StatusNoContent,
		summary: "Restore a backup",
		description: "Needs a cluster that has no agents, and replaces its tokens, secrets and Settings too. The backup is verified whole " +
			"before anything changes. The limit on bodies does not apply.",
		handler: handler{takes: backupType, serve: serveRestore},
	}}
}

func serveBackup(c *call) error {
	response := c.http.Response()
	if c.http.Request().Method == http.MethodHead {
		return invalidAs(http.StatusMethodNotAllowed, "a backup is taken with GET, not HEAD")
	}
	err := c.scope.Backup(c.ctx, download{c})
	if err == nil || !response.Committed {
		return err
	}
	// With its deadline past, the server cannot end the body in good order, so the client knows that it has only a part.
	_ = http.NewResponseController(response.Writer).SetWriteDeadline(time.Unix(1, 0))
	c.server.Logger.Warn("a backup was cut short", "err", err)
	return nil
}

// download is a response of any length, each part of which the client must take in time.
type download struct{ *call }

func (d download) Write(p []byte) (int, error) {
	w := d.http.Response()
	if !w.Committed {
		w.Header().Set("Content-Type", backupType)
		w.Header().Set("Content-Disposition", `attachment; filename="wardrik.backup"`)
		d.server.send(d.http, http.StatusOK, nil)
	}
	_ = http.NewResponseController(w.Writer).SetWriteDeadline(d.server.writeDeadline(len(p)))
	return w.Write(p)
}

func serveRestore(c *call) error {
	request := c.http.Request()
	body := &upload{call: c}
	err := c.scope.Restore(c.ctx, body)
	if err == nil {
		c.server.send(c.http, c.op.status, nil)
	} else if body.begun || request.Header.Get("Expect") == "" {
		// Most clients read no answer until they have sent it all. The last deadline bounds this.
		_, _ = io.Copy(io.Discard, request.Body)
	}
	return err
}

// upload is a body of any length, which may take as long as it keeps coming.
type upload struct {
	*call
	begun bool
}

func (u *upload) Read(p []byte) (int, error) {
	u.begun = true
	control := http.NewResponseController(u.http.Response().Writer)
	_ = control.SetReadDeadline(time.Now().Add(u.server.timeouts.body))
	n, err := u.http.Request().Body.Read(p)
	if err == io.EOF { //nolint:errorlint // as io.Reader says
		_ = control.SetReadDeadline(time.Time{}) // or it would end the request's context while the restore runs
	}
	return n, err
}
