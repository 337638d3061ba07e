package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

const textType = "text/plain; charset=utf-8"

func init() { register(fileOperations) }

// fileOperations are those on an agent's own workspace.
func fileOperations() []*Operation {
	return []*Operation{{
		ID: "files.list", Route: "GET A/files",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Files lists an agent's own files: all of them, unless the page has a limit.",
		Summary:     "List an agent's files",
		Description: "Gives the agent's own files, without its mounts: all of them, unless limit is set.",
		Params:      pageParams(),
		Example: Example{Response: `{"files": [{"path": "notes/today.md", "size": 212,
			"updated_at": ` + exampleTime + `}], "next": null}`},
		Handler: Give(func(c *Call) (protocol.Files, error) {
			return c.Scope.Files(c.Ctx, c.Target.Agent, c.page())
		}),
	}, {
		ID: "files.read", Route: "GET A/files/{path}",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "ReadFile returns the text of one of an agent's own files.",
		Summary:     "Read a file",
		Description: "Gives its text as a plain attachment, whatever its name.",
		Handler:     Handler{Gives: textType, Serve: serveFile},
	}, {
		ID: "files.write", Route: "PUT A/files/{path}",
		Role: protocol.Definer, Status: http.StatusNoContent,
		GoDoc:   "WriteFile creates or replaces a file.",
		Summary: "Write a file",
		Description: "Creates or replaces it with the body, which is UTF-8 text of up to 1 MB whatever its " +
			"Content-Type.",
		Handler: Handler{Takes: textType, Serve: putFile},
	}, {
		ID: "files.delete", Route: "DELETE A/files/{path}",
		Role: protocol.Definer, Status: http.StatusNoContent,
		GoDoc:       "DeleteFile removes a file, if it is there.",
		Summary:     "Delete a file",
		Description: "Removes it from the workspace, if it is there.",
		Handler:     Act(func(c *Call) error { return c.Scope.DeleteFile(c.Ctx, c.Target.Agent, c.Path("path")) }),
	}}
}

// serveFile sends what a model may have written, so it forbids a browser in every way to run it.
func serveFile(c *Call) error {
	text, err := c.Scope.ReadFile(c.Ctx, c.Target.Agent, c.Path("path"))
	if err != nil {
		return err
	}
	header := c.HTTP.Response().Header()
	header.Set("Content-Type", textType)
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	c.Send(c.Op.Status, []byte(text))
	return nil
}

func putFile(c *Call) error {
	text, err := c.Body()
	switch {
	case err != nil:
		return err
	case len(text) > protocol.MaxFileBytes:
		return InvalidAs(http.StatusRequestEntityTooLarge,
			"body: is larger than a file's limit of %d MB", protocol.MaxFileBytes>>20)
	}
	err = c.Scope.WriteFile(c.Ctx, c.Target.Agent, c.Path("path"), string(text))
	if err == nil {
		c.Send(c.Op.Status, nil)
	}
	return err
}
