package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// A specimen is what one release stored: a zip of a killed node's data directory, a backup, and this as JSON.
// It is never changed. TestRecordSpecimen makes another.
type specimen struct {
	Key, Token string
	// Answers has what the release answered to GET, by path.
	Answers map[string]any
}

const (
	specimens  = "testdata/released"
	hookSecret = "sample-hook-secret"
)

var (
	parkedAgent = protocol.Target{Agent: "acme/shop"}
	busyAgent   = protocol.Target{Agent: "acme/slow"}
	chattyAgent = protocol.Target{Agent: "acme/@maria/notes"}
)

func TestReleasedDataOpens(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob(specimens + "/*.zip")
	check(t, err)
	if len(archives) == 0 {
		t.Fatal("there is no specimen")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive)+" as a data directory", func(t *testing.T) {
			c, s, files := openSpecimen(t, archive)
			data, err := fs.Sub(files, "data")
			check(t, err)
			n := c.add("a")
			check(t, os.CopyFS(n.Data, data))
			c.start(n)
			c.checkSpecimen(n, s)
		})
		t.Run(filepath.Base(archive)+" as a backup", func(t *testing.T) {
			c, s, files := openSpecimen(t, archive)
			backup, err := fs.ReadFile(files, "backup")
			check(t, err)
			c.token, err = c.Form(c.ctx, "new")
			check(t, err)
			check(t, c.on(c.Nodes[0]).Restore(c.ctx, bytes.NewReader(backup)))
			c.checkSpecimen(c.Nodes[0], s)
		})
	}
}

func openSpecimen(t *testing.T, archive string) (c *cluster, s specimen, files fs.FS) {
	c = newCluster(t)
	zipped, err := zip.OpenReader(archive)
	check(t, err)
	t.Cleanup(func() { zipped.Close() })
	text, err := fs.ReadFile(zipped, "specimen.json")
	check(t, err)
	check(t, json.Unmarshal(text, &s))
	c.Key = s.Key
	return c, s, zipped
}

// checkSpecimen reads all that was recorded, and then carries on the work that was left.
func (c *cluster) checkSpecimen(n *node, s specimen) {
	t := c.t
	c.token = s.Token
	for path, want := range s.Answers {
		if lost := missing(want, c.getJSON(n, path)); lost != "" {
			t.Errorf("GET %s: %s", path, lost)
		}
	}
	api := c.on(n)
	check(t, api.Cancel(c.ctx, busyAgent, false))
	equal(t, "the interrupted run's ends", c.settledLog(busyAgent, n).count(protocol.EventRunCancelled), 1)
	c.echoes(n, chattyAgent)
	c.deliverHook(n, "later")

	worker := c.connectShop(n)
	eventually(t, "the parked run and the message behind it", func() bool {
		now, err := api.Read(c.ctx, parkedAgent)
		check(t, err)
		for _, interrupt := range now.Interrupts {
			_, err := api.Approve(c.ctx, parkedAgent, interrupt.ID, "")
			check(t, err)
		}
		return now.Pending == 0 && now.Status == protocol.Idle
	})
	c.checkAnsweredOnce(c.settledLog(parkedAgent, n), "first", "second", "behind")
	equal(t, "refunds", len(worker.Calls()), 1)
}

func (c *cluster) connectShop(n *node) *tooltest.Worker {
	worker := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("refunded")})
	worker.Dial(c.t, n.URL()+"/v1/workers", c.token)
	eventually(c.t, "the worker's tools", func() bool {
		view, err := c.on(n).Definition(c.ctx, parkedAgent.Agent)
		return err == nil && len(view.Missing) == 0
	})
	return worker
}

func (c *cluster) deliverHook(n *node, id string) {
	req := c.request(c.ctx, n, http.MethodPost, "/v1/hooks/acme/hooked/in", `{"n": 1}`)
	req.Header.Set("Authorization", "Bearer "+hookSecret)
	req.Header.Set("Idempotency-Key", id)
	resp, err := http.DefaultClient.Do(req)
	check(c.t, err)
	resp.Body.Close()
	equal(c.t, "the answer to a webhook", resp.StatusCode, http.StatusAccepted)
}

func (c *cluster) getJSON(n *node, path string) (value any) {
	got := c.send(n, http.MethodGet, path, "")
	equal(c.t, "GET "+path+" "+got.body, got.status, http.StatusOK)
	if json.Unmarshal([]byte(got.body), &value) != nil {
		return got.body
	}
	return value
}

// missing says what got lacks of want. It may have more keys, and longer lists.
func missing(want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			if lost := missing(value, object[key]); lost != "" && !slices.Contains([]string{"next", "cursor"}, key) {
				return key + ": " + lost
			}
		}
	case []any:
		list, _ := got.([]any)
		list = append(list, make([]any, len(want))...)
		for i, value := range want {
			if lost := missing(value, list[i]); lost != "" {
				return fmt.Sprint(i, ": ", lost)
			}
		}
	default:
		if got != want {
			return fmt.Sprintf("is %v, and was %v", got, want)
		}
	}
	return ""
}
