package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

func Example() {
	url, token, stop := startNode()
	defer stop()

	c, err := client.New(client.Options{URLs: []string{url}, Token: token})
	check(err)
	defer c.Close()

	ctx, triage := context.Background(), protocol.Target{Agent: "acme/triage"}
	_, err = c.Define(ctx, triage.Agent, protocol.Definition{Model: "test:echo"})
	check(err)
	question := protocol.ReplyRequest{Ask: protocol.Ask{Content: "What is on fire?"}}
	for text, err := range c.Stream(ctx, triage, question) {
		check(err)
		fmt.Print(text)
	}
	// Output: What is on fire?
}

func ExampleClient_Serve() {
	url, token, stop := startNode()
	defer stop()
	c, err := client.New(client.Options{URLs: []string{url}, Token: token})
	check(err)
	defer c.Close()
	ctx, cancel := context.WithCancel(context.Background())

	type refund struct {
		Order string `json:"order" jsonschema:"The order's number."`
	}
	served := make(chan error)
	go func() {
		pay := func(ctx context.Context, in refund) (string, error) {
			fmt.Println("refunding", in.Order, "for", client.CallOf(ctx).Target.Agent)
			return "Refunded.", nil
		}
		served <- c.Serve(ctx, client.NewTool("refund", "Refunds an order.", pay))
	}()

	// A turn has the tools that are on offer when it starts.
	shop := protocol.Target{Agent: "acme/shop"}
	_, err = c.Define(ctx, shop.Agent, protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}})
	check(err)
	for offered := false; !offered; time.Sleep(10 * time.Millisecond) {
		view, err := c.Definition(ctx, shop.Agent)
		check(err)
		offered = len(view.Missing) == 0
	}

	// The tool changes things, so the run waits for a person. The message's ID finds it again.
	request := protocol.ReplyRequest{
		Ask: protocol.Ask{ID: "ticket-7", Content: `/call workers__refund {"order": "A1"}`},
	}
	reply, err := c.Reply(ctx, shop, request)
	check(err)
	fmt.Println(reply.Status, "on", reply.Interrupts[0].Name)
	_, err = c.Approve(ctx, shop, reply.Interrupts[0].ID, "")
	check(err)
	reply, err = c.Reply(ctx, shop, request)
	check(err)
	fmt.Println(reply.Status)

	cancel()
	check(<-served)
	// Output:
	// waiting on workers/refund
	// refunding A1 for acme/shop
	// completed
}

// startNode stands in for a running wardrikd.
func startNode() (url, token string, stop func()) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "wardrik-")
	check(err)
	node, err := wardrik.Open(
		wardrik.Config{DataDir: dir, Key: wardrik.NewKey(), RPC: "127.0.0.1:0", Gossip: "127.0.0.1:0"},
	)
	check(err)
	check(node.WaitReady(ctx))
	owner := []protocol.Role{protocol.Owner}
	issued, err := node.As(protocol.Deployment, owner, []string{"*"}).
		CreateToken(ctx, protocol.TokenRequest{Name: "example", Roles: owner, Resources: []string{"acme/*"}})
	check(err)
	server := httptest.NewServer(node.Handler())
	return server.URL, issued.Secret, func() {
		server.Close()
		check(node.Close())
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
