package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// console is where a command reads and writes: its result to out, and all else
// to log. Whatever goes through its methods is made safe for a terminal.
type console struct {
	in   *bufio.Reader
	out  *output
	log  io.Writer
	json bool // whether results are for a script

	keyboard *os.File // in, if that is a terminal
	screen   bool     // whether log is a terminal
}

func newConsole(in io.Reader, out, log io.Writer) console {
	return console{
		in: bufio.NewReader(in), out: &output{to: out}, log: log, keyboard: terminal(in), screen: terminal(log) != nil,
	}
}

func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// output remembers its first failure, so that a result cut short by a full disk is no success.
type output struct {
	to  io.Writer
	err error
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.to.Write(p)
	}
	return n, o.err
}

// result prints value for --json, and otherwise calls forPeople.
func (c console) result(value any, forPeople func()) error {
	if !c.json {
		forPeople()
		return c.out.err
	}
	var text bytes.Buffer
	encoder := plainjson.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	if err == nil {
		_, err = fmt.Fprint(c.out, safeJSON(text.Bytes()))
	}
	return err
}

// done reports a change that has no other result: value for --json, and otherwise one line.
func (c console) done(value any, format string, args ...any) error {
	return c.result(value, func() { c.say(format, args...) })
}

// fields is a result for which the API has no shape.
type fields map[string]any

// say prints one line of the result.
func (c console) say(format string, args ...any) {
	fmt.Fprintln(c.out, safeLine(fmt.Sprintf(format, args...)))
}

// note prints one line that is no part of the result.
func (c console) note(format string, args ...any) {
	fmt.Fprintln(c.log, safeLine(fmt.Sprintf(format, args...)))
}

// row is a table's cells. An empty one is shown as a dash, so that awk can count them.
type row []any

func (c console) table(rows ...row) {
	columns := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safeLine(fmt.Sprint(cell))
			if cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
}

// list prints a row for each item under header or, if there are none, says so.
func list[T any](c console, items []T, none string, header row, rowOf func(T) row) {
	if len(items) == 0 {
		c.note("%s", none)
		return
	}
	rows := []row{header}
	for _, item := range items {
		rows = append(rows, rowOf(item))
	}
	c.table(rows...)
}

// prompt asks, and returns the next line of input without its end.
func (c console) prompt(ctx context.Context, question string) (string, error) {
	fmt.Fprint(c.log, safeLine(question))
	line, err := unlessCancelled(ctx, func() (string, error) { return c.in.ReadString('\n') })
	if err != nil || c.keyboard == nil { // no Enter was echoed
		fmt.Fprintln(c.log)
	}
	if errors.Is(err, io.EOF) && line != "" {
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}

// unlessCancelled gives up on a read of the input, which nothing can interrupt. The read ends with the process.
func unlessCancelled[T any](ctx context.Context, read func() (T, error)) (value T, err error) {
	type outcome struct {
		value T
		err   error
	}
	ended := make(chan outcome, 1)
	go func() {
		value, err := read()
		ended <- outcome{value, err}
	}()
	select {
	case got := <-ended:
		return got.value, got.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// yesFlag is the flag of every command that destroys something.
type yesFlag struct {
	Yes bool `short:"y" env:"-" help:"Do not ask first."`
}

// confirm returns nil only if the person agrees to the question, or has with --yes.
func (f yesFlag) confirm(ctx context.Context, term console, format string, args ...any) error {
	if f.Yes {
		return nil
	}
	answer, err := term.prompt(ctx, fmt.Sprintf(format, args...)+" [y/N] ")
	answer = strings.ToLower(strings.TrimSpace(answer))
	switch {
	case errors.Is(err, io.EOF):
		return failure(exitUsage,
			"nothing was changed, since nobody answered: give --yes to go ahead without being asked")
	case err != nil:
		return err
	case answer != "y" && answer != "yes":
		return errors.New("nothing was changed")
	}
	return nil
}
