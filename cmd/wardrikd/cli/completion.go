package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// Each script passes the words so far to the hidden command complete, and offers files if that prints nothing.
var completionScripts = map[string]string{
	"bash": `_wardrikd() {
  local line=${COMP_LINE:0:COMP_POINT} words choice
  read -a words <<<"$line"
  [[ $line == *[^\\]' ' ]] && words+=('')
  local last=${words[${#words[@]}-1]}
  COMPREPLY=()
  while IFS= read -r choice; do
    # Bash replaces only what follows a colon or an equals sign.
    printf -v choice %q "${choice#"${last%"$2"}"}"
    COMPREPLY+=("$choice")
  done < <("$1" complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _wardrikd wardrikd
`,
	"zsh": `#compdef wardrikd
_wardrikd() {
  local -a choices
  choices=(${(f)"$(${words[1]} complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#choices )); then compadd -a choices; else _files; fi
}
if [[ $funcstack[1] == _wardrikd ]]; then _wardrikd "$@"; else compdef _wardrikd wardrikd; fi
`,
	"fish": `function __wardrikd_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l program $words[1]
    set -e words[1]
    $program complete $words "$last" 2>/dev/null | string match -r '.+'; or __fish_complete_path "$last"
end
complete -c wardrikd -f -a '(__wardrikd_complete)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (completionCommand) Help() string {
	return `It completes commands and flags, and the agents, nodes and approvals of the cluster at WARDRIK_URL.

	source <(wardrikd completion bash)    # in ~/.bashrc
	source <(wardrikd completion zsh)     # in ~/.zshrc, after compinit
	wardrikd completion fish > ~/.config/fish/completions/wardrikd.fish`
}

func (c *completionCommand) Run(term console) error {
	_, err := fmt.Fprint(term.out, completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	Words []string `arg:"" optional:""`
}

// Run prints what the last word could become.
func (c *completeCommand) Run(ctx context.Context, term console, line *kong.Context) error {
	if len(c.Words) == 0 {
		return nil
	}
	last := c.Words[len(c.Words)-1]
	at := place{command: line.Model.Node, given: map[string]string{}}
	for _, word := range c.Words[:len(c.Words)-1] {
		at.pass(word)
	}
	prefix := ""
	if name, _, joined := strings.Cut(last, "="); joined && at.flag == nil && strings.HasPrefix(name, "--") {
		at.pass(name)
		prefix = name + "="
	}
	for _, choice := range at.choices(ctx, strings.HasPrefix(last, "-")) {
		if strings.HasPrefix(prefix+choice, last) {
			term.say("%s%s", prefix, choice)
		}
	}
	return nil
}

// place is how far an unfinished command line has come.
type place struct {
	command   *kong.Node
	arguments int
	flag      *kong.Flag // the one whose value is next
	given     map[string]string
}

func (p *place) pass(word string) {
	if p.flag != nil {
		p.given[p.flag.Name], p.flag = word, nil
		return
	}
	name, value, joined := strings.Cut(word, "=")
	for _, flag := range p.command.Flags {
		if name == "--"+flag.Name || name == "-"+string(flag.Short) {
			p.given[flag.Name] = value
			if !joined && !flag.IsBool() {
				p.flag = flag
			}
			return
		}
	}
	if i := slices.IndexFunc(p.command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
		p.command = p.command.Children[i]
	} else {
		p.arguments++
	}
}

func (p *place) choices(ctx context.Context, dashed bool) (choices []string) {
	switch {
	case p.flag != nil:
		return p.values(ctx, p.flag.Value)
	case dashed:
		for _, flag := range slices.Concat(p.command.AllFlags(true)...) {
			choices = append(choices, "--"+flag.Name)
		}
	case p.arguments < len(p.command.Positional):
		return p.values(ctx, p.command.Positional[p.arguments])
	default:
		for _, child := range p.command.Children {
			if !child.Hidden {
				choices = append(choices, child.Name)
			}
		}
	}
	return choices
}

// values asks the cluster where it can, and offers nothing if that fails or is slow.
func (p *place) values(ctx context.Context, of *kong.Value) (values []string) {
	if of.Enum != "" {
		return of.EnumSlice()
	}
	setting := func(flag, variable string) string {
		if value, ok := p.given[flag]; ok {
			return value
		}
		return os.Getenv(variable)
	}
	opts, err := (&clientFlags{
		URL: strings.Split(setting("url", "WARDRIK_URL"), ","), TokenFile: setting("token-file", "WARDRIK_TOKEN_FILE"),
		CACert: setting("ca-cert", "WARDRIK_CA_CERT"), Data: setting("data", "WARDRIK_DATA"),
	}).options()
	opts.RetryFor = -1
	api, refused := client.New(opts)
	if err != nil || refused != nil {
		return nil
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch {
	case of.Name == "agent":
		page, _ := api.Agents(ctx, protocol.AgentQuery{})
		for _, agent := range page.Agents {
			values = append(values, string(agent.ID))
		}
	case of.Name == "node":
		cluster, _ := api.Nodes(ctx)
		for _, node := range cluster.Nodes {
			values = append(values, node.Name)
		}
	case of.Name == "id" && of.Flag == nil:
		page, _ := api.Interrupts(ctx, protocol.Selection{}, protocol.Page{})
		for _, waiting := range page.Interrupts {
			values = append(values, waiting.Interrupt.ID)
		}
	}
	return slices.Compact(values)
}
