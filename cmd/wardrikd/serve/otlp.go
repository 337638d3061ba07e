package serve

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const otlpTries = 4

// otlpClient posts spans by OTLP over HTTP. OpenTelemetry's own, otlptracehttp v1.44.0, would give every node 91 more
// packages, most of them gRPC's, and 2.3 MB more binary, or 6% (`go list -deps`, and `go build -ldflags=-w` for
// linux/amd64). It also carries on past a wrong variable, which this one refuses by name.
type otlpClient struct {
	url    string
	header http.Header
	http   *http.Client
}

// otlpSetting reads one of the exporter's standard variables. That for traces alone wins.
func otlpSetting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name),
		os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// otlpTakes leaves out the wrong value, which may hold a credential.
func otlpTakes(name, what string) error {
	return fmt.Errorf("OTEL_EXPORTER_OTLP_%s takes %s", name, what)
}

func newOTLPClient() (*otlpClient, error) {
	if protocol := otlpSetting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return nil, otlpTakes("PROTOCOL", "only http/protobuf, for which collectors listen on port 4318")
	}
	endpoint, err := url.Parse(cmp.Or(otlpSetting("ENDPOINT"), "http://localhost:4318"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, otlpTakes("ENDPOINT", "a URL, such as http://10.0.0.9:4318")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	millis, err := strconv.ParseUint(cmp.Or(otlpSetting("TIMEOUT"), "10000"), 10, 32)
	if err != nil {
		return nil, otlpTakes("TIMEOUT", "a number of milliseconds")
	}
	header, headerErr := otlpHeader()
	trust, trustErr := otlpTLS()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, IdleConnTimeout: time.Minute}
	client := &http.Client{Transport: transport, Timeout: time.Duration(millis) * time.Millisecond}
	return &otlpClient{url: endpoint.String(), header: header, http: client}, cmp.Or(headerErr, trustErr)
}

func otlpHeader() (http.Header, error) {
	header := http.Header{}
	for pair := range strings.FieldsFuncSeq(otlpSetting("HEADERS"), func(c rune) bool { return c == ',' }) {
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return nil, otlpTakes("HEADERS", "name=value pairs, percent-encoded and separated by commas")
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	header.Set("Content-Type", "application/x-protobuf")
	switch strings.ToLower(otlpSetting("COMPRESSION")) {
	case "gzip":
		header.Set("Content-Encoding", "gzip")
	case "", "none":
	default:
		return nil, otlpTakes("COMPRESSION", "gzip or none")
	}
	return header, nil
}

func otlpTLS() (*tls.Config, error) {
	config := &tls.Config{}
	if file := otlpSetting("CERTIFICATE"); file != "" {
		config.RootCAs = x509.NewCertPool()
		if text, err := os.ReadFile(file); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, otlpTakes("CERTIFICATE", "a readable file of PEM certificates")
		}
	}
	if file := otlpSetting("CLIENT_CERTIFICATE"); file != "" {
		certificate, err := tls.LoadX509KeyPair(file, otlpSetting("CLIENT_KEY"))
		if err != nil {
			return nil, otlpTakes("CLIENT_CERTIFICATE",
				"a PEM certificate, with its key in OTEL_EXPORTER_OTLP_CLIENT_KEY: "+err.Error())
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (c *otlpClient) Start(context.Context) error { return nil }

func (c *otlpClient) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces sends TracesData, which has the same bytes as an export request.
func (c *otlpClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.header.Get("Content-Encoding") == "gzip" {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes anything
		_ = packer.Close()
		body = packed.Bytes()
	}
	for try := 1; ; try++ {
		err := c.post(ctx, body)
		failure, ok := errors.AsType[retryableError](err)
		if !ok || try == otlpTries {
			return err
		}
		select { // the batcher ends ctx after OTEL_BSP_EXPORT_TIMEOUT, however long the collector asks for
		case <-time.After(max(time.Second<<(try-1), failure.wait)):
		case <-ctx.Done():
			return err
		}
	}
}

// retryableError is a failure that OTLP says to try again, though not before wait.
type retryableError struct {
	error
	wait time.Duration
}

// retryAfter reads the header of that name, which has seconds or a date.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return date.Sub(now)
	}
	return 0
}

func (c *otlpClient) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return retryableError{error: errors.Unwrap(err)} // without the URL, whose query may hold a credential
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection is kept
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	err = fmt.Errorf("the collector answered %d", response.StatusCode)
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return retryableError{err, retryAfter(response.Header, time.Now())}
	}
	return err
}
