package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
)

// interopFolder skips a test that needs outside programs, unless they are promised.
func interopFolder(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("needs outside programs: set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	return folder
}

// terminal runs the real curl, each time against the next node. Clients of the
// Elixir original know only the wire, so it reads responses with none of our types.
type terminal struct {
	*cluster
	bearer string
	turn   int
}

// open starts a request, and returns its body once its headers show that status.
func (term *terminal) open(status int, method, path string, args ...string) *bufio.Reader {
	term.t.Helper()
	term.turn++
	// -i would hold a stream's headers back until its first event.
	args = append([]string{
		"-q", "-sSN", "--dump-header", "-", "-X", method, term.Nodes[term.turn%len(term.Nodes)].HTTP + path,
	}, args...)
	if term.bearer != "" {
		args = append(args, "-H", "Authorization: Bearer "+term.bearer)
	}
	ctx, cancel := context.WithTimeout(term.ctx, patience)
	cmd := loopback.Command(ctx, nil, "curl", args...)
	out, err := cmd.StdoutPipe()
	check(term.t, err)
	check(term.t, cmd.Start())
	term.t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // a stream that is still open ends by that signal
	})

	response := textproto.NewReader(bufio.NewReader(out))
	line, err := response.ReadLine()
	check(term.t, err)
	header, err := response.ReadMIMEHeader()
	check(term.t, err)
	if !strings.Contains(line, strconv.Itoa(status)) || header.Get("request-id") == "" {
		body, _ := io.ReadAll(response.R)
		term.t.Fatalf("%s %s: want %d and a request-id, got %s %v %s", method, path, status, line, header, body)
	}
	return response.R
}

// curl returns the response's JSON, as the text of each value by its dotted path.
func (term *terminal) curl(status int, method, path string, args ...string) fields {
	term.t.Helper()
	body, err := io.ReadAll(term.open(status, method, path, args...))
	check(term.t, err)
	return flatten(term.t, string(body))
}

type fields map[string]string

func flatten(t *testing.T, document string) fields {
	flat := fields{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		flat[strings.TrimPrefix(path, ".")] = fmt.Sprint(value)
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for i, element := range value {
				walk(fmt.Sprint(path, ".", i), element)
			}
		}
	}
	if document != "" {
		var value any
		check(t, json.Unmarshal([]byte(document), &value))
		walk("", value)
	}
	return flat
}

// has takes "path=text", "path" for one that is present, or "!path" for one that is not.
func (term *terminal) has(got fields, claims ...string) fields {
	term.t.Helper()
	for _, claim := range claims {
		path, want, valued := strings.Cut(claim, "=")
		path, absent := strings.CutPrefix(path, "!")
		if value, present := got[path]; present == absent || valued && value != want {
			term.t.Fatalf("want %s in %s", claim, got[""])
		}
	}
	return got
}

// frame reads a stream up to an event of that type, and returns it with its cursor under "frame".
func (term *terminal) frame(stream *bufio.Reader, kind string) fields {
	term.t.Helper()
	for cursor := ""; ; {
		line, err := stream.ReadString('\n')
		check(term.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "id":
			cursor = value
		case "data":
			if event := flatten(term.t, value); event["type"] == "wardrik."+kind {
				event["frame"] = cursor
				return term.has(event, "specversion=1.0")
			}
		}
	}
}
