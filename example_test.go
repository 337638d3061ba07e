package wardrik_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/protocol"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "wardrik-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// A real program keeps its directory and its key from one start to the next.
	node, err := wardrik.Open(wardrik.Config{DataDir: dir, Key: wardrik.NewKey(), RPC: "127.0.0.1:0", Gossip: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	if err := node.WaitReady(ctx); err != nil {
		log.Fatal(err)
	}

	maria := node.As("acme/@maria", []protocol.Role{protocol.Owner}, []string{"acme/*"})
	if _, err := maria.Define(ctx, "acme/triage", protocol.Definition{Model: "test:echo"}); err != nil {
		log.Fatal(err)
	}
	question := protocol.ReplyRequest{Ask: protocol.Ask{Content: "What is on fire?"}}
	for text, err := range maria.Stream(ctx, protocol.Target{Agent: "acme/triage"}, question) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
	// Output: What is on fire?
}
