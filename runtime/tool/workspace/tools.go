package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// The tools' real names.
const (
	readFile    = tool.Files + "/read_file"
	writeFile   = tool.Files + "/write_file"
	editFile    = tool.Files + "/edit_file"
	listFiles   = tool.Files + "/list_files"
	searchFiles = tool.Files + "/search_files"
	deleteFile  = tool.Files + "/delete_file"
)

// Tools describes the tools over a workspace.
func Tools() []tool.Spec {
	const (
		path   = `"path":{"type":"string","description":"A relative path, such as notes/today.md."}`
		folder = `"path":{"type":"string","description":"The folder or file to look in. Leave it out for all."}`
	)
	spec := func(name, description, required string, properties ...string) tool.Spec {
		schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
			strings.Join(properties, ","), required)
		hints := tool.Hints{ReadOnly: !Changes(name)}
		return tool.Spec{Name: name, Description: description, Schema: json.RawMessage(schema), Hints: hints}
	}
	return []tool.Spec{
		spec(readFile, "Read a text file, image or PDF in your workspace. A long text comes in parts, "+
			"each of which says where the next starts.", `"path"`, path,
			`"start_line":{"type":"integer","minimum":1,"description":"The first line to give."}`,
			`"max_lines":{"type":"integer","minimum":1,"description":"The most lines to give."}`,
			`"start_byte":{"type":"integer","minimum":0,`+
				`"description":"Where to carry on after a part, in place of start_line."}`),
		spec(writeFile, "Create or replace a text file of up to 1 MB in your workspace. "+
			"Files last, and all of your conversations share them.",
			`"path","content"`, path, `"content":{"type":"string","description":"The whole text."}`),
		spec(editFile, "Replace an exact piece of a file's text, which must occur once unless replace_all is set.",
			`"path","old_string","new_string"`, path,
			`"old_string":{"type":"string","minLength":1,"description":"The text to replace."}`,
			`"new_string":{"type":"string","description":"What takes its place."}`,
			`"replace_all":{"type":"boolean","description":"Replace every occurrence."}`),
		spec(listFiles, "List the files in your workspace, with their sizes. "+
			"Other agents' files that you can see are under shared/.", ``, folder),
		spec(searchFiles, "Find the lines that match a regular expression in your workspace's files.",
			`"pattern"`, folder,
			`"pattern":{"type":"string","minLength":1,"maxLength":1000,`+
				`"description":"RE2 syntax. Start it with (?i) to ignore case."}`),
		spec(deleteFile, "Delete a file from your workspace.", `"path"`, path),
	}
}

// Changes reports whether the tool with that real name is one that writes files.
func Changes(name string) bool { return name == writeFile || name == editFile || name == deleteFile }

// Call is a call of one of the Tools, with arguments that fit its schema.
type Call struct {
	Name      string
	Arguments json.RawMessage
	Agent     rows.Agent
	// Workspace is that of the definition that the run pinned.
	Workspace *protocol.Workspace
	// Memory is that definition's too, and Sole is the account of the conversation's only sender, if it has one.
	Memory *protocol.Memory
	Sole   string
	// Blobs has the files that are not short text.
	Blobs *blob.Store
}

// arguments are those of all the tools. A schema's integer may be written as 1.0.
type arguments struct {
	Path       string  `json:"path"`
	StartLine  float64 `json:"start_line"`
	MaxLines   float64 `json:"max_lines"`
	StartByte  float64 `json:"start_byte"`
	Content    string  `json:"content"`
	OldString  string  `json:"old_string"`
	NewString  string  `json:"new_string"`
	ReplaceAll bool    `json:"replace_all"`
	Pattern    string  `json:"pattern"`
}

func (c Call) arguments() (args arguments, err error) {
	err = json.Unmarshal(c.Arguments, &args)
	return args, err
}

// Target names the agent whose files the call is about.
func (c Call) Target() protocol.AgentID {
	args, _ := c.arguments() // making the call reports it
	if name, _ := cutMount(args.Path); name != "" {
		return sharedBy(c.Workspace)[name].Agent
	}
	return c.Agent.ID
}

// Grows reports whether the call may take more room on disk.
func (c Call) Grows() bool { return c.Name == writeFile || c.Name == editFile }

// Look makes a call that changes nothing. Its outcome is outside content if a file that it shows is.
func (c Call) Look(ctx context.Context, shares *admit.Control, r *rows.Reader) tool.Outcome {
	var out report
	args, err := c.arguments()
	switch {
	case err != nil:
	case c.Name == readFile:
		err = c.read(ctx, r, args, &out)
	case c.Name == listFiles:
		err = c.list(r, args, &out)
	case c.Name == searchFiles:
		err = c.search(ctx, shares, r, args, &out)
	default:
		err = fmt.Errorf("this node has no tool %s", c.Name)
	}
	if r.Err() != nil || ctx.Err() != nil {
		return tool.Outcome{Fate: tool.NotSent, Text: "the files could not be read"}
	}
	outcome := answer(out.String(), out.outside, err)
	outcome.Files = out.files
	return outcome
}

// Change adds a call's write to tx, which must also hold its outcome. outside
// says whether the conversation holds outside content, which the file then does too.
func (c Call) Change(tx *rows.Tx, outside bool) tool.Outcome {
	text, err := c.change(tx, outside)
	return answer(text, false, err)
}

func (c Call) change(tx *rows.Tx, outside bool) (string, error) {
	args, err := c.arguments()
	if err != nil {
		return "", err
	}
	mount, path, err := c.locate(&tx.Reader, args.Path)
	switch {
	case err != nil:
		return "", err
	case !mount.Writable:
		return "", invalid("path: its mount is read-only")
	}
	layer := c.layerIn(&tx.Reader, mount.Agent)
	stored, err := layer.forWriting(path)
	if err != nil {
		return "", err
	}
	var whose []string
	if layer.bySender {
		whose = []string{access.PrincipalOf(c.Sole)}
	}
	switch {
	case c.Name == deleteFile && layer.bySender && tx.Get(mount.Agent.File(stored)).Revision == 0:
		return "", invalid("path: this sender has no such file of their own, and common files cannot be deleted")
	case c.Name == deleteFile:
		return "Deleted " + args.Path + ".", Delete(tx, mount.Agent, stored)
	case c.Name == writeFile:
		done := fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), args.Path)
		return done, Write(tx, mount.Agent, stored, args.Content, outside, whose...)
	}
	text, file, err := c.Text(&tx.Reader, args.Path)
	if err == nil {
		text, err = edit(text, args)
	}
	if err != nil {
		return "", err
	}
	return "Edited " + args.Path + ".", Write(tx, mount.Agent, stored, text, outside || file.Outside, whose...)
}

func edit(text string, args arguments) (string, error) {
	count := strings.Count(text, args.OldString)
	switch size := len(text) + count*(len(args.NewString)-len(args.OldString)); {
	case count == 0:
		return "", invalid("old_string: is not in the file; read it, and copy the text exactly")
	case count > 1 && !args.ReplaceAll:
		return "", invalid("old_string: occurs %d times; include more of the text around it, or set replace_all", count)
	case size > protocol.MaxFileBytes:
		return "", tooLong(size)
	}
	return strings.ReplaceAll(text, args.OldString, args.NewString), nil
}

func answer(text string, outside bool, err error) tool.Outcome {
	if err != nil {
		text, outside = err.Error(), false
	}
	text, cut := tool.Cut(text)
	return tool.Outcome{Fate: tool.Answered, Text: text, Truncated: cut, IsError: err != nil, Outside: outside}
}
