package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// room is how much of a result is content. The rest is for the note on what was left out.
	room = protocol.MaxToolResultBytes - 256
	// maxShownLine is how much of a matching line a search gives.
	maxShownLine = 400
)

// report is the text of a result, and whether it shows outside content.
type report struct {
	strings.Builder
	outside bool
	files   []tool.File
}

// add appends a line about a file, and reports whether there was room.
func (out *report) add(file protocol.File, line string) bool {
	if out.Len()+len(line) >= room {
		out.WriteString("\n[There is more: narrow the request.]")
		return false
	}
	if out.Len() > 0 {
		out.WriteByte('\n')
	}
	out.WriteString(line)
	out.outside = out.outside || file.Outside
	return true
}

func (out *report) orElse(text string) {
	if out.Len() == 0 {
		out.WriteString(text)
	}
}

func (c Call) read(ctx context.Context, r *rows.Reader, args arguments, out *report) error {
	agent, path, err := c.find(r, args.Path)
	if err != nil {
		return err
	}
	file, err := Stat(r, agent, path)
	if err != nil {
		return err
	}
	if TypeOf(file) != media.PlainText && (!media.Viewable(file.MIMEType) || file.Size > protocol.MaxAttachmentBytes) {
		return invalid("path: the file is %d bytes of %s, which no model can read", file.Size, file.MIMEType)
	}
	data, err := ReadBytes(ctx, c.Blobs, r, agent, path, file)
	if err != nil {
		return err
	}
	if media.Viewable(file.MIMEType) {
		fmt.Fprintf(out, "[file: %s, %s]", file.MIMEType, tool.NotShown(file.Size))
		out.outside, out.files = file.Outside, []tool.File{{Name: args.Path, MIMEType: file.MIMEType, Data: data}}
		return nil
	}
	text := string(data)
	start := afterLines(text, args.StartLine-1)
	if args.StartByte > 0 {
		start = runeStart(text, int(min(args.StartByte, float64(len(text)))))
	}
	if start > 0 && start == len(text) {
		return invalid("the file ends before that: it has %d bytes and %d line breaks",
			len(text), strings.Count(text, "\n"))
	}
	part := text[start:]
	if args.MaxLines > 0 {
		part = part[:afterLines(part, args.MaxLines)]
	}
	end := runeStart(part, min(len(part), room))
	out.WriteString(part[:end])
	if end < len(part) {
		fmt.Fprintf(out, "\n[The file has %d bytes. Read on with start_byte %d.]", len(text), start+end)
	}
	out.outside = file.Outside
	return nil
}

// afterLines is the length of the first count lines of text.
func afterLines(text string, count float64) (length int) {
	for line := range strings.Lines(text) {
		if count--; count < 0 {
			break
		}
		length += len(line)
	}
	return length
}

// runeStart moves an offset back to where a character starts.
func runeStart(text string, offset int) int {
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

func (c Call) list(r *rows.Reader, args arguments, out *report) error {
	defer out.orElse("There are no files.")
	return c.walk(r, args.Path, out, func(t tree, file protocol.File) bool {
		return out.add(file, fmt.Sprintf("%s%s (%d bytes)", t.folder, file.Path, file.Size))
	})
}

func (c Call) search(ctx context.Context, shares *admit.Control, r *rows.Reader, args arguments, out *report) error {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTooLong)
	defer cancel()
	leave, err := shares.Searches.Enter(ctx, c.Agent.ID.Org(), 1)
	if err != nil {
		return err
	}
	defer leave()
	pacer := shares.Pace(c.Agent.ID.Org())
	defer pacer.Pause()
	pattern, err := newMatcher(ctx, pacer, args.Pattern)
	if err != nil {
		return err
	}
	defer out.orElse("No line matches.")
	err = c.walk(r, args.Path, out, func(t tree, file protocol.File) bool {
		if file.MIMEType == media.PlainText {
			return out.add(file, fmt.Sprintf("[%s%s is too long to search.]", t.folder, file.Path))
		}
		number := 0
		for line := range strings.Lines(string(r.Get(t.agent.FileText(t.stored + file.Path)).Value)) {
			number++
			line = strings.TrimRight(line, "\r\n")
			if pattern.err != nil {
				return false
			}
			if !pattern.matches(line) {
				continue
			}
			shown := tool.Shorten(line, maxShownLine, "…")
			fitted := out.add(file, fmt.Sprintf("%s%s:%d: %s", t.folder, file.Path, number, shown))
			if !fitted {
				return false
			}
		}
		return true
	})
	return cmp.Or(err, pattern.err)
}

// tree is a workspace, and the folder in which a call sees it.
type tree struct {
	agent  rows.Agent
	folder string
	// stored is the personal folder that the files are really in, if any.
	stored string
}

// walk visits the files at or under a path, mounted ones too. A mount that no longer works is reported.
func (c Call) walk(r *rows.Reader, path string, out *report, visit func(tree, protocol.File) (more bool)) error {
	more := true
	under := func(t tree, path string) {
		c.visible(r, t, path, func(t tree, file protocol.File) bool {
			if more && (path == "" || file.Path == path || file.Path[len(path)] == '/') {
				more = visit(t, file)
			}
			return more
		})
	}
	path = strings.TrimSuffix(path, "/")
	switch path {
	case "", ".":
		under(tree{agent: c.Agent}, "")
		fallthrough
	case sharedFolder:
		for _, name := range slices.Sorted(maps.Keys(sharedBy(c.Workspace))) {
			if mount, err := c.mount(r, name); err == nil {
				under(tree{agent: mount.Agent, folder: folderOf(name)}, "")
			} else if more {
				more = out.add(protocol.File{}, "["+strings.TrimPrefix(err.Error(), "path: ")+"]")
			}
		}
		return nil
	}
	mount, rest, err := c.locate(r, path)
	if err == nil && rest != "" {
		err = CheckPath(rest)
	}
	if err == nil {
		t := tree{agent: mount.Agent}
		if name, _ := cutMount(path); name != "" {
			t.folder = folderOf(name)
		}
		under(t, rest)
	}
	return err
}
