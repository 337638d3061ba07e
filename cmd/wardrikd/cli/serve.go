package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/protocol"
)

type serveCommand struct{ serve.Flags }

func (c *serveCommand) Run(ctx context.Context, term console) error {
	return c.Serve(ctx, term.log, term.welcome)
}

const welcomeText = `
Wardrik is listening on %[1]s
Its dashboard is at %[1]s/ui/
Its root token is in %[2]s

Define an agent and ask it something, from another terminal:

  export WARDRIK_TOKEN="$(cat %[3]s)"
  curl -X PUT %[4]s -H "Authorization: Bearer $WARDRIK_TOKEN" -d '{"model": "test:echo"}'
  curl %[5]s -H "Authorization: Bearer $WARDRIK_TOKEN" -d '{"content": "Hello, Wardrik."}'

`

// welcome gives a cluster of one its first token, and shows how to use it. A
// crash between minting and writing leaves a token whose secret nobody has, and
// the next start mints another.
func (c console) welcome(ctx context.Context, node *wardrik.Node, dir serve.DataDir, url string) error {
	operator := node.As(protocol.Deployment, []protocol.Role{protocol.Owner}, []string{"*"})
	members, err := operator.Nodes(ctx)
	if err != nil || len(members.Nodes) > 1 {
		return err // a member that restarts without --join has no business with a root token
	}
	secret, err := dir.ReadOrCreate(serve.TokenFile, func() (string, error) {
		return node.CreateRootToken(ctx, "first start")
	})
	if err != nil {
		return err
	}
	tokens, err := operator.Tokens(ctx)
	if err != nil {
		return err
	}
	path, agent := dir.Path(serve.TokenFile), url+"/v1/agents/hello"
	if !slices.ContainsFunc(tokens, func(token protocol.Token) bool { return strings.Contains(secret, token.ID) }) {
		return fmt.Errorf("the token in %s is revoked or another cluster's: delete the file and restart, or use `wardrikd token bootstrap`", path)
	}
	fmt.Fprintf(c.out, welcomeText, url, path, shellWord(path), shellWord(agent), shellWord(agent+"/reply"))
	return nil
}

// shellWord quotes text, if need be, so that a POSIX shell reads it as one literal word.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:._-"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
