package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// pollStep is the default time between polls, and what each slow_down adds to it, by RFC 8628.
const pollStep = 5 * time.Second

// device is a flow's part of RFC 8628.
type device struct {
	Code     string        `json:"code"`
	UserCode string        `json:"user_code"`
	URL      string        `json:"url"`
	Interval time.Duration `json:"interval"`
}

func (a *application) authorizeDevice(ctx context.Context) (*oauth2.DeviceAuthResponse, error) {
	// The library takes every device's client for a public one.
	via, options := *a.via, a.options()
	if a.Endpoint.AuthStyle == oauth2.AuthStyleInHeader {
		via.Transport = basicAuth{via.Transport, &a.Config}
	} else if a.ClientSecret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", a.ClientSecret))
	}
	return a.DeviceAuth(withClient(ctx, &via), options...)
}

func (f *flow) startDevice(ctx context.Context, p provider, app *application) error {
	answer, err := app.authorizeDevice(ctx)
	if _, code := answerOf(err); p.mayOmitResource(f.binding, code) {
		f.Resource, app.resource = "", ""
		answer, err = app.authorizeDevice(ctx)
	}
	switch {
	case err != nil:
		return err
	case answer == nil || answer.DeviceCode == "" || answer.UserCode == "":
		return errors.New(
			"it gave no device code; check the client_id, and that the application may use the device flow")
	}
	f.Device = &device{
		Code: answer.DeviceCode, UserCode: answer.UserCode, Interval: pollStep,
		URL: cmp.Or(answer.VerificationURIComplete, answer.VerificationURI),
	}
	if !asSecure(f.Device.URL, app.Endpoint.DeviceAuthURL) {
		return errors.New("its verification_uri is not an https URL")
	}
	if answer.Interval > 0 {
		f.Device.Interval = time.Duration(min(answer.Interval, 300)) * time.Second
	}
	if expires := wall.Now().Add(time.Until(answer.Expiry)); !answer.Expiry.IsZero() && expires.Before(f.Expires) {
		f.Expires = expires
	}
	return nil
}

type basicAuth struct {
	next   http.RoundTripper
	config *oauth2.Config
}

func (b basicAuth) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(url.QueryEscape(b.config.ClientID), url.QueryEscape(b.config.ClientSecret))
	return b.next.RoundTrip(request)
}

// nextPoll is when the provider should be asked again. A browser flow has only its expiry to wait for.
func (f flow) nextPoll() time.Time {
	if f.Device == nil {
		return f.Expires
	}
	return wall.Now().Add(f.Device.Interval)
}

// poll asks once whether the person has finished. The next time is a row, so polling outlives any node.
func (s *Service) poll(ctx context.Context, f flow, p provider) error {
	token, err := s.redeemDevice(ctx, f, p)
	status, code := answerOf(err)
	var slower time.Duration
	resource := f.Resource
	switch {
	case err == nil:
		_, err = s.conclude(ctx, f, token, "")
		return err
	case code == "authorization_pending":
	case code == "slow_down" || status == http.StatusTooManyRequests:
		slower = pollStep
	case p.mayOmitResource(f.binding, code):
		resource = ""
	case status == 0 || status >= http.StatusInternalServerError:
		s.log.Warn("could not ask about a sign-in, and will again", "provider", p.name, "cause", describe(err))
	default:
		_, err = s.conclude(ctx, f, nil, describe(err))
		return err
	}
	return s.transact(ctx, func(tx *rows.Tx) {
		if current, _ := s.flow(&tx.Reader, f.handle()); current.Secret == f.Secret && current.live() {
			current.Device.Interval += slower
			current.Resource = resource
			s.saveFlow(tx, current, current.nextPoll())
		}
	})
}

func (s *Service) redeemDevice(ctx context.Context, f flow, p provider) (*oauth2.Token, error) {
	app, err := s.application(ctx, p, f.binding)
	if err != nil {
		return nil, err
	}
	return app.token(ctx, url.Values{"grant_type": {deviceGrant}, "device_code": {f.Device.Code}})
}
