package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/media"
)

type fileCommands struct {
	List   fileListCommand   `cmd:"" help:"List the files in an agent's workspace."`
	Put    filePutCommand    `cmd:"" help:"Create or replace a file, with any bytes."`
	Get    fileGetCommand    `cmd:"" help:"Print a file, or save it."`
	Delete fileDeleteCommand `cmd:"" help:"Delete a file."`
}

func (fileCommands) Help() string {
	return `For example:

	wardrikd file put acme/triage manuals/returns.pdf ./returns.pdf
	wardrikd file list acme/triage
	wardrikd file get acme/triage notes/today.md`
}

type fileArgs struct {
	agentArg
	Path string `arg:"" help:"The file's path in the workspace, such as notes/today.md."`
}

type fileListCommand struct {
	agentArg
	clientFlags
}

func (c *fileListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	found, err := api.Files(ctx, c.Agent, protocol.Page{})
	if err != nil {
		return err
	}
	return term.result(found.Files, func() {
		list(term, found.Files, "There are no files.", row{"PATH", "BYTES", "TYPE", "UPDATED"},
			func(file protocol.File) row {
				mimeType := cmp.Or(file.MIMEType, media.PlainText)
				return row{file.Path, file.Size, mimeType, file.UpdatedAt.Format(time.RFC3339)}
			})
	})
}

type filePutCommand struct {
	fileArgs
	From      string `arg:"" optional:"" default:"-" help:"The file to read. Without it, or with -, standard input."`
	IfVersion string `placeholder:"VERSION" help:"Write only if the file is still at this version."`
	clientFlags
}

func (c *filePutCommand) Run(ctx context.Context, term console, api *client.Client) error {
	data, err := readBytes(ctx, term, c.From, protocol.MaxUploadBytes)
	if err != nil {
		return err
	}
	version, err := api.PutFile(ctx, c.Agent, c.Path, data, c.IfVersion)
	if err != nil {
		return err
	}
	written := fields{"path": c.Path, "size": len(data), "version": version}
	return term.done(written, "Wrote %s to %s, as version %s.", count(len(data), "byte"), c.Path, version)
}

type fileGetCommand struct {
	fileArgs
	To string `arg:"" optional:"" default:"-" help:"The file to write. Without it, or with -, standard output."`
	clientFlags
}

func (c *fileGetCommand) Run(ctx context.Context, term console, api *client.Client) error {
	content, err := api.GetFile(ctx, c.Agent, c.Path)
	switch {
	case err != nil:
		return err
	case c.To != "-":
		if err := os.WriteFile(c.To, content.Data, 0o600); err != nil {
			return err
		}
		saved := fields{"path": c.Path, "size": len(content.Data), "version": content.Version}
		return term.done(saved, "Saved version %s to %s.", content.Version, c.To)
	case terminal(term.out.to) == nil:
		_, err = term.out.Write(content.Data)
	case media.IsText(content.Data):
		_, err = io.WriteString(term.out, safeText(string(content.Data)))
	default:
		err = failure(exitUsage, "%s is not text: name a file to save it to", c.Path)
	}
	return err
}

type fileDeleteCommand struct {
	fileArgs
	IfVersion string `placeholder:"VERSION" help:"Delete only if the file is still at this version."`
	clientFlags
}

func (c *fileDeleteCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := api.DeleteFileAt(ctx, c.Agent, c.Path, c.IfVersion); err != nil {
		return err
	}
	return term.done(fields{"path": c.Path}, "Deleted %s.", c.Path)
}

// readBytes reads a file or, for "-", standard input, as it is.
func readBytes(ctx context.Context, term console, path string, limit int64) ([]byte, error) {
	var from io.Reader = term.in
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, exitError{exitUsage, err}
		}
		defer opened.Close()
		from = opened
	}
	data, err := unlessCancelled(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(from, limit+1)) })
	if err == nil && int64(len(data)) > limit {
		err = exitError{exitUsage, fmt.Errorf("%s is larger than the limit of %d MB", path, limit>>20)}
	}
	return data, err
}

// withFiles makes a message of some text, which may be empty, and the files at these paths.
func withFiles(ctx context.Context, term console, ask protocol.Ask, paths []string) (protocol.Ask, error) {
	if len(paths) > 0 && ask.Content != "" {
		ask.Content, ask.Parts = "", []protocol.Part{{Type: protocol.TextPart, Content: ask.Content}}
	}
	for _, path := range paths {
		data, err := readBytes(ctx, term, path, protocol.MaxAttachmentBytes)
		if err != nil {
			return ask, err
		}
		ask.Parts = append(ask.Parts, protocol.Attach(filepath.Base(path), media.Detect(data), data))
	}
	return ask, nil
}
