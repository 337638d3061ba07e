package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

const textType = "text/plain; charset=utf-8"

// fileOperations are those on an agent's own workspace.
func fileOperations() []*operation {
	return []*operation{{
		id: "files.list", route: "GET A/files", role: protocol.Reader, status: http.StatusOK,
		summary:     "List an agent's files",
		description: "Gives the agent's own files, without its mounts: all of them, unless limit is set.",
		params:      pageParams(),
		example:     example{response: `{"files": [{"path": "notes/today.md", "size": 212, "updated_at": ` + exampleTime + `}], "next": null}`},
		handler:     give(func(c *call) (protocol.Files, error) { return c.scope.Files(c.ctx, c.target.Agent, c.page()) }),
	}, {
		id: "files.read", route: "GET A/files/{path}", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read a file",
		description: "Gives its text as a plain attachment, whatever its name.",
		handler:     handler{gives: textType, serve: serveFile},
	}, {
		id: "files.write", route: "PUT A/files/{path}", role: protocol.Definer, status: http.StatusNoContent,
		summary:     "Write a file",
		description: "Creates or replaces it with the body, which is UTF-8 text of up to 1 MB whatever its Content-Type.",
		handler:     handler{takes: textType, serve: putFile},
	}, {
		id: "files.delete", route: "DELETE A/files/{path}", role: protocol.Definer, status: http.StatusNoContent,
		summary:     "Delete a file",
		description: "Removes it from the workspace, if it is there.",
		handler:     act(func(c *call) error { return c.scope.DeleteFile(c.ctx, c.target.Agent, c.path("path")) }),
	}}
}

// serveFile sends what a model may have written, so it forbids a browser in every way to run it.
func serveFile(c *call) error {
	text, err := c.scope.ReadFile(c.ctx, c.target.Agent, c.path("path"))
	if err != nil {
		return err
	}
	header := c.http.Response().Header()
	header.Set("Content-Type", textType)
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	c.server.send(c.http, c.op.status, []byte(text))
	return nil
}

func putFile(c *call) error {
	text, err := c.body()
	switch {
	case err != nil:
		return err
	case len(text) > protocol.MaxFileBytes:
		return invalidAs(http.StatusRequestEntityTooLarge, "body: is larger than a file's limit of %d MB", protocol.MaxFileBytes>>20)
	}
	if err = c.scope.WriteFile(c.ctx, c.target.Agent, c.path("path"), string(text)); err == nil {
		c.server.send(c.http, c.op.status, nil)
	}
	return err
}
