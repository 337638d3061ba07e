package notice

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// AtOnce bounds the posts in flight to one target.
	AtOnce = 32

	postTimeout    = 15 * time.Second
	maxAnswerBytes = 64 << 10
)

// NewClient returns a client for Post. It follows no redirects, which would take
// a signed event to a place that Settings does not name.
func NewClient() *http.Client {
	return &http.Client{
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: AtOnce, IdleConnTimeout: time.Minute,
			MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}
}

// Destination is a target of Settings, with the way to look up its ${NAME} references.
type Destination struct {
	Name string
	protocol.NotifyTarget
	Secrets func(name string) (string, error)
}

// Post sends an event once. Its error holds nothing of the URL or of the answer,
// since either may hold a secret.
func Post(ctx context.Context, client *http.Client, to Destination, event protocol.Event) error {
	request, err := newRequest(ctx, to, event)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return describe(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // only so that the connection can be used again
	switch status := response.StatusCode; status / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the target answered %d, and notices follow no redirects", status)
	default:
		return fmt.Errorf("the target answered %d", status)
	}
}

func newRequest(ctx context.Context, to Destination, event protocol.Event) (*http.Request, error) {
	url, urlErr := settings.Expand(to.URL, to.Secrets)
	secret, secretErr := settings.Expand(to.Secret, to.Secrets)
	body, bodyErr := rows.Encode(event)
	if err := errors.Join(urlErr, secretErr, bodyErr); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not valid once its secrets are filled in")
	}
	digest := sha256.Sum256([]byte(to.Name + " " + event.Source + " " + event.ID))
	id, now := fmt.Sprintf("ntc_%x", digest[:16]), time.Now()
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("User-Agent", "Wardrik")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if to.Secret == "" {
		return request, nil
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("its secret must be whsec_ and then base64")
	}
	signature, err := signer.Sign(id, now, body)
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}

// describe names a failure's kind. The failure's own text has the URL or its host.
func describe(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the target's host name could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the target's certificate could not be verified")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("reach the target: %w", errno)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the target did not answer within %s", postTimeout)
	}
	return errors.New("the target gave no valid HTTP answer")
}
