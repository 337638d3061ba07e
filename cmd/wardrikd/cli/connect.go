package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const defaultURL = "http://127.0.0.1:" + serve.HTTPPort

// clientFlags are those of every command that calls a cluster. A command that
// embeds them may take a *client.Client, or the client.Options, in its Run.
type clientFlags struct {
	URL       []string `group:"cluster" placeholder:"URL" help:"The URLs of one or more nodes (default: http://127.0.0.1:4747)."`
	TokenFile string   `group:"cluster" placeholder:"FILE" help:"A file that holds the token, in place of WARDRIK_TOKEN."`
	CACert    string   `group:"cluster" name:"ca-cert" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	Data      string   `group:"cluster" placeholder:"DIR" help:"The directory of a node that started alone, whose token is used if there is no other."`
	JSON      bool     `name:"json" help:"Print the result as JSON."`
}

type clientCommand interface{ flags() *clientFlags }

func (f *clientFlags) flags() *clientFlags { return f }

func (f *clientFlags) options() (opts client.Options, err error) {
	for _, address := range f.URL {
		address = strings.TrimSpace(address)
		if address != "" {
			opts.URLs = append(opts.URLs, address)
		}
	}
	if len(opts.URLs) == 0 {
		opts.URLs = []string{defaultURL}
	}
	if f.CACert != "" {
		certificates, err := os.ReadFile(f.CACert)
		if err != nil {
			return opts, fmt.Errorf("--ca-cert: %w", err)
		}
		opts.RootCAs = x509.NewCertPool()
		if !opts.RootCAs.AppendCertsFromPEM(certificates) {
			return opts, fmt.Errorf("--ca-cert: %s holds no PEM certificate", f.CACert)
		}
	}
	opts.Token, err = f.token(opts.URLs)
	return opts, err
}

// token is "" if there is none. The node then refuses, unless it has another way to tell who calls.
func (f *clientFlags) token(urls []string) (string, error) {
	if f.TokenFile != "" {
		token, err := os.ReadFile(f.TokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		return string(token), nil
	}
	if token := os.Getenv("WARDRIK_TOKEN"); token != "" {
		return token, nil
	}
	// This machine's root token goes to another machine only when --data asks for it.
	dir, err := serve.DataFlag{Data: f.Data}.Dir()
	if err != nil || f.Data == "" && slices.ContainsFunc(urls, isRemote) {
		return "", nil
	}
	token, err := dir.Read(serve.TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("%w: set WARDRIK_TOKEN, or run as the node's user", err)
	}
	return token, nil
}

func isRemote(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return true
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return !ip.IsLoopback() && u.Hostname() != "localhost"
}

// explain adds to a refusal what the person at the command line can do about it.
func (f *clientFlags) explain(err error, opts client.Options) error {
	if _, own := errors.AsType[exitError](err); own {
		return err
	}
	switch kind := protocol.TypeOf(err); {
	case kind == protocol.Unauthorized && opts.Token == "":
		return failure(exitDenied, "%s needs a token: set WARDRIK_TOKEN, or make one with `wardrikd token bootstrap`",
			opts.URLs[0])
	case kind == protocol.Unauthorized:
		source := "the data directory"
		if os.Getenv("WARDRIK_TOKEN") != "" {
			source = "WARDRIK_TOKEN"
		}
		return failure(exitDenied, "%s refused the token in %s: %w",
			strings.Join(opts.URLs, ", "), cmp.Or(f.TokenFile, source), err)
	case kind == protocol.Unavailable && strings.Contains(err.Error(), "unknown authority"):
		return fmt.Errorf("%w: give --ca-cert the certificate to trust", err)
	case kind == protocol.Unavailable && len(f.URL) == 0:
		return fmt.Errorf("%w: if the cluster is elsewhere, set WARDRIK_URL", err)
	}
	return err
}
