package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/media"
)

const textType = "text/plain; charset=utf-8"

func init() { register(fileOperations) }

// fileOperations are those on an agent's own workspace.
func fileOperations() []*Operation {
	ifMatch := []Param{{
		Name: "If-Match", Header: true,
		Doc: "The ETag that was read, or * for any. If the file has changed or gone since, the answer is a conflict.",
	}}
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
		GoDoc:   "ReadFile returns the text of one of an agent's own files.",
		Summary: "Read a file",
		Description: "Gives its bytes as a download, whatever its name. An image or a PDF has its own type, any " +
			"text is text/plain, and the rest is application/octet-stream.",
		Versioned: true,
		Handler:   Handler{Gives: textType, OtherTypes: binaryTypes(), Serve: serveFile},
	}, {
		ID: "files.write", Route: "PUT A/files/{path}",
		Role: protocol.Definer, Status: http.StatusNoContent,
		GoDoc:       "WriteFile creates or replaces a file.",
		Summary:     "Write a file",
		Description: "Creates or replaces it with the body, which is any bytes up to 32 MB whatever its Content-Type.",
		Params:      ifMatch, Versioned: true,
		Handler: Handler{
			Takes: textType, OtherTypes: []string{media.Binary}, MaxBody: protocol.MaxUploadBytes, Serve: putFile,
		},
	}, {
		ID: "files.delete", Route: "DELETE A/files/{path}",
		Role: protocol.Definer, Status: http.StatusNoContent,
		GoDoc:       "DeleteFile removes a file, if it is there.",
		Summary:     "Delete a file",
		Description: "Removes it from the workspace, if it is there.",
		Params:      ifMatch,
		Handler:     Act(deleteFile),
	}}
}

func serveFile(c *Call) error {
	content, err := c.Scope.GetFile(c.Ctx, c.Target.Agent, c.Path("path"))
	if err != nil {
		return err
	}
	return c.sendContent(content)
}

func putFile(c *Call) error {
	data, err := c.Body()
	if err != nil {
		return err
	}
	ifVersion, err := c.ifFileMatches()
	if err != nil {
		return err
	}
	if len(data) > protocol.MaxFileBytes {
		c.share.leaveGate() // the store paces a large upload, which would keep a place for seconds
	}
	version, err := c.Scope.PutFile(c.Ctx, c.Target.Agent, c.Path("path"), data, ifVersion)
	if err == nil {
		c.setETag(version)
		c.Send(c.Op.Status, nil)
	}
	return err
}

func deleteFile(c *Call) error {
	ifVersion, err := c.ifFileMatches()
	if err != nil {
		return err
	}
	return c.Scope.DeleteFileAt(c.Ctx, c.Target.Agent, c.Path("path"), ifVersion)
}

// ifFileMatches keeps a *, because a file may not exist.
func (c *Call) ifFileMatches() (string, error) {
	if c.Header("If-Match") == "*" {
		return "*", nil
	}
	return c.ifMatch()
}
