package cli

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/protocol"
)

func TestFindingTheCluster(t *testing.T) {
	sh := newShell(t)
	sh.test("a bare node", func(t *testing.T, sh shell) {
		sh.ok("status").shows("Leader a", "a alive leader", "All is well.", "A cluster of 1 node")
		report := decoded[struct {
			Healthy bool
			Cluster protocol.Nodes
		}](sh.ok("status", "--json"))
		equal(t, "healthy", report.Healthy, true)
		equal(t, "the leader", report.Cluster.Leader, "a")
	})
	sh.test("tokens", func(t *testing.T, sh shell) {
		token, err := serve.DataDir(sh.data).Read(serve.TokenFile)
		check(t, err)
		sh.data = t.TempDir()
		sh.exits(exitDenied, "status").says("set WARDRIK_TOKEN")
		t.Setenv("WARDRIK_TOKEN", "wrk_wrong")
		sh.exits(exitDenied, "status").says("refused the token in WARDRIK_TOKEN")
		sh.ok("status", "--token-file", sh.file("token", token+"\r\n"))
		sh.exits(exitUsage, "status", "--token-file", sh.data+"/absent").says("--token-file")
		t.Setenv("WARDRIK_TOKEN", token)
		sh.ok("status")
	})
	sh.test("TLS", func(t *testing.T, sh shell) {
		server := httptest.NewUnstartedServer(sh.node.Handler())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		sh.url = server.URL
		sh.exits(exitUnavailable, "status").says("--ca-cert")
		sh.exits(exitUsage, "status", "--ca-cert", sh.file("ca.pem", "nonsense")).says("no PEM certificate")
		sh.ok("status", "--ca-cert", sh.file("ca.pem",
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	})
	sh.test("wrong addresses", func(t *testing.T, sh shell) {
		stranger := httptest.NewServer(http.NotFoundHandler())
		defer stranger.Close()
		sh.ok("status", "--url", stranger.URL)
		sh.url = stranger.URL
		equal(t, "lines",
			strings.Count(sh.exits(exitUnavailable, "status").says(stranger.URL, "not as Wardrik does").log, "\n"), 1)
		sh.url = "127.0.0.1"
		sh.exits(exitUsage, "status").says("http://HOST:4747")
	})
}

func TestTheLocalTokenStaysOnItsMachine(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_DATA_HOME", base)
	check(t, serve.DataDir(base+"/wardrik").Create(serve.TokenFile, "local"))
	for urls, want := range map[string]string{
		"": "local", "http://localhost:1,http://[::1]:1": "local",
		"https://agents.example.com": "", "http://127.0.0.1:1,http://10.0.0.1:4747": "",
	} {
		opts, err := (&clientFlags{URL: strings.Split(urls, ",")}).options()
		check(t, err)
		equal(t, "the token for "+urls, opts.Token, want)
	}
}

func TestDiagnosis(t *testing.T) {
	type cluster = protocol.Nodes
	keys := func(c *cluster, ids ...string) {
		for i := range c.Nodes {
			c.Nodes[i].KeyIDs = ids
		}
	}
	rebuilding := func(c *cluster) {
		n := &c.Nodes[2]
		n.Damaged, n.Role, n.Status, n.Lag = true, "nonvoter", "suspect", 9000
	}
	for _, tc := range []struct {
		change   func(*cluster)
		problems int
		words    string
	}{
		{func(*cluster) {}, 0, "All is well."},
		{func(c *cluster) { c.Nodes[1].Status, c.FailuresTolerated = "dead", 0 }, 2, "b is down"},
		{func(c *cluster) { c.Nodes[1].Status = "suspect" }, 1, "b has stopped answering"},
		{func(c *cluster) { c.Nodes[1].Status = "draining" }, 0, "node undrain b"},
		{func(c *cluster) { c.Nodes[2].Damaged = true }, 1, "c has a damaged file"},
		{rebuilding, 0, "c found a damaged file, which its log names, and is rebuilding"},
		{func(c *cluster) { rebuilding(c); c.FailuresTolerated = 0 }, 1, "until the rebuild has ended"},
		{func(c *cluster) { rebuilding(c); c.Nodes[2].Status = "dead" }, 1, "c is down"},
		{func(c *cluster) { c.Nodes[2].LowOnDisk, c.Nodes[2].FreeDisk = true, 100<<20 }, 1, "c has only 100.0MiB"},
		{func(c *cluster) { c.Nodes[2].Lag = 9000 }, 1, "c is 9000 entries behind"},
		{func(c *cluster) { c.Nodes[2].Version = "v2" }, 0, "v1 on a, b; v2 on c"},
		{func(c *cluster) { c.Nodes[0].KeyIDs = []string{"new", "old"} }, 0, "new on a; old on b, c"},
		{func(c *cluster) { keys(c, "new", "old"); c.SealedByOlderKey = 2 }, 0, "yet to reseal 2 secrets"},
		{func(c *cluster) { keys(c, "new", "old") }, 0, "Everything is sealed with the key new"},
		{func(c *cluster) { keys(c, "new"); c.SealedByOlderKey = 1 }, 1, "Put the old key back"},
	} {
		c := cluster{Leader: "a", FailuresTolerated: 1}
		for _, name := range []string{"a", "b", "c"} {
			c.Nodes = append(c.Nodes,
				protocol.Node{Name: name, Status: "alive", Version: "v1", KeyIDs: []string{"old"}})
		}
		tc.change(&c)
		var out strings.Builder
		err := showCluster(newConsole(nil, &out, io.Discard), c)
		contains(t, out.String(), tc.words)
		equal(t, "problems with "+tc.words, strings.Count(out.String(), "Problem:"), tc.problems)
		equal(t, "unwell with "+tc.words, exitCode(err) == exitUnwell, tc.problems > 0)
	}
}

func TestAnOutageLeavesTheChoiceOfSurvivorToTheLogs(t *testing.T) {
	var out strings.Builder
	err := showViews(newConsole(nil, &out, io.Discard),
		[]nodeView{{URL: "http://a", Readiness: &protocol.Readiness{Name: "a", Reason: "no leader"}}})
	equal(t, "the exit code", exitCode(err), exitUnavailable)
	contains(t, out.String(), "a is not ready: no leader")
	contains(t, out.String(), "recover --dry-run")
}
