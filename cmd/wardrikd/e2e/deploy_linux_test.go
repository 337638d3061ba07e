package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	deployDir    = "../../../deploy/"
	proxyAddress = "10.0.0.10"
)

// TestDeployAsTheManualSays follows docs/operating/deployment.md with the files of deploy/, none of them changed.
func TestDeployAsTheManualSays(t *testing.T) {
	if os.Getenv("WARDRIK_INTEROP") == "" || os.Geteuid() != 0 {
		t.Skip("needs WARDRIK_INTEROP, root for network namespaces, nginx, iproute2 and curl")
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	s := newSite(t, proxyAddress)
	a, b, c := s.addMachine("node-a", "10.0.0.1"), s.addMachine("node-b", "10.0.0.2"), s.addMachine("node-c",
		"10.0.0.3")
	key, err := loopback.Output(ctx, nil, wardrikd, "keygen")
	check(t, err)
	rollout := func(variables []string, args ...string) error {
		_, err := loopback.Output(ctx, append(variables, s.env...), deployDir+"rollout.sh", args...)
		return err
	}
	machines := []string{"root@10.0.0.1", "root@10.0.0.2", "root@10.0.0.3"}
	install, upgrade := append([]string{"install", wardrikd}, machines...), append([]string{"upgrade", wardrikd},
		machines...)

	check(t, rollout([]string{"WARDRIK_KEY=" + key}, install...))
	equal(t, "the mode of the file with the key", a.run("stat -c '%a %U' /etc/wardrik/wardrik.env"), "600 root")
	token := a.run("WARDRIK_KEY=" + key + " wardrikd token bootstrap --rpc 10.0.0.1:4748")
	contains(t, "status", a.run("WARDRIK_TOKEN="+token+" wardrikd status --url http://10.0.0.1:4747"), "node-a",
		"node-b", "node-c")
	api, err := client.New(client.Options{
		URLs: []string{"https://agents.example.com"}, Token: token, RetryFor: patience, HTTPClient: s.startProxy(),
	})
	check(t, err)
	target := serveRefunds(ctx, t, api, "test:echo")

	// The model's second word is a day away, so a proxy that buffers would never pass on the first.
	slow := protocol.Target{Agent: target.Agent, Conversation: "slow"}
	for text, err := range api.Stream(ctx, slow,
		protocol.ReplyRequest{Ask: protocol.Ask{Content: "First word\n/slow 86400000"}}) {
		check(t, err)
		equal(t, "the first piece", text, "First ")
		break
	}
	check(t, api.Cancel(ctx, slow, false))
	const call = "/call workers__refund {}"
	refund(ctx, t, api, target, call)

	contains(t, "installing again with another key", fmt.Sprint(rollout([]string{"WARDRIK_KEY=other"}, install...)),
		"is there already")
	another := append([]string{"install", deployDir + "check.sh"}, machines...)
	contains(t, "installing another binary", fmt.Sprint(rollout([]string{"WARDRIK_KEY=" + key}, another...)),
		"running another binary")
	contains(t, "upgrading to what is no program",
		fmt.Sprint(rollout(nil, "upgrade", deployDir+"wardrik.env", machines[0])), "does not run")
	before := b.read("var/log/pid")
	check(t, rollout(nil, upgrade...))
	equal(t, "the node was restarted", b.read("var/log/pid") != before, true)
	awaitRefundTool(ctx, t, api, target.Agent)
	refund(ctx, t, api, target, call)

	c.run("ip link set eth0 down")
	eventually(t, "node a to miss node c", func() bool {
		return strings.Contains(a.run("curl -s http://10.0.0.1:4750/metrics"), "\nwardrik_failures_tolerated 0\n")
	})
	contains(t, "upgrading with a node down", fmt.Sprint(rollout([]string{"PATIENCE=0"}, upgrade...)),
		"would lose its quorum")
	a.run("sed -i s/:4750/:4751/ /etc/wardrik/wardrik.env")
	contains(t, "upgrading a node that shows no metrics", fmt.Sprint(rollout([]string{"PATIENCE=0"}, upgrade...)),
		"left running")
	for range 3 { // one for each of the proxy's servers
		status := s.hub.run("curl -sk -d {} -o /dev/null -w %{http_code} https://" + proxyAddress +
			"/v1/tokens?token=private")
		equal(t, "a POST with no token, which only a node can refuse", status, "401")
	}
	log := s.hub.read("var/log/nginx/wardrik.log")
	contains(t, "the proxy's log", log, `"POST /v1/tokens" 401`)
	equal(t, "a query is logged", strings.Contains(log, "private"), false)
}

// startProxy runs nginx on the hub, and returns a client for which every name is the hub's.
func (s *site) startProxy() *http.Client {
	// httptest has a certificate for *.example.com, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	check(s.t, err)
	shipped, err := os.ReadFile(deployDir + "nginx.conf")
	check(s.t, err)
	s.hub.write("etc/ssl/wardrik/fullchain.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	s.hub.write("etc/ssl/wardrik/privkey.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.hub.write("etc/nginx/conf.d/wardrik.conf", string(shipped))
	s.hub.write("etc/nginx/nginx.conf",
		"daemon off; master_process off; pid /var/log/nginx/pid; events {} http { include conf.d/*.conf; }")
	s.hub.run("mkdir /var/lib/nginx /var/log/nginx")
	nginx, err := loopback.Start(filepath.Join(s.hub.dir, "var/log/journal"), s.env, "nsenter",
		s.hub.enter("exec nginx -e stderr")...)
	check(s.t, err)
	s.t.Cleanup(nginx.Kill)

	transport := lender.Client().Transport.(*http.Transport).Clone()
	transport.ForceAttemptHTTP2, transport.TLSClientConfig.NextProtos = true, nil
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return s.hub.dial(ctx, proxyAddress+":443")
	}
	return &http.Client{Transport: transport}
}
