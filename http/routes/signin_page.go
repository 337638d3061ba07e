package routes

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"regexp"

	"github.com/wardrikd/wardrik/runtime/auth/oauth"
)

const (
	htmlType = "text/html; charset=utf-8"
	// browserCookie tells one browser from another. It is no session, and opens nothing by itself.
	browserCookie = "wardrik-signin"
	// secureBrowserCookie is its name under https, where the prefix keeps a sibling domain from setting it.
	secureBrowserCookie = "__Host-" + browserCookie
)

var (
	//go:embed signin_page.html
	pageSource string
	//go:embed signin_page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Parse(pageSource))
	browserID    = regexp.MustCompile(`^[A-Z2-7]{26}$`)
)

func cookieName(secure bool) string {
	if secure {
		return secureBrowserCookie
	}
	return browserCookie
}

// browserOf is the random value that the request's browser was given, or "".
func browserOf(c *Call) string {
	cookie, err := c.HTTP.Request().Cookie(cookieName(c.host.Runtime.PagesAreSecure()))
	if err != nil || !browserID.MatchString(cookie.Value) {
		return ""
	}
	return cookie.Value
}

// startPage keeps a browser's value if it has one, so that it can be in two sign-ins at once.
func startPage(c *Call) (oauth.Page, error) {
	browser := browserOf(c)
	if browser == "" {
		browser = rand.Text()
	}
	page, err := c.host.Runtime.StartPage(c.Ctx, c.Path("signin"), browser)
	if page.Stage == oauth.Confirm {
		secure := c.host.Runtime.PagesAreSecure()
		c.HTTP.SetCookie(&http.Cookie{ //nolint:gosec // it is Secure wherever the pages are
			Name: cookieName(
				secure,
			),
			Value:    browser,
			Path:     "/",
			MaxAge:   3600,
			Secure:   secure,
			HttpOnly: true,
			SameSite: http.SameSiteLaxMode,
		})
	}
	return page, err
}

// sendPage shows a person a page, or the failure to make one. A page runs no script, and loads nothing.
func sendPage(c *Call, page oauth.Page, failure error) error {
	data := struct {
		oauth.Page
		Style   template.CSS
		Trouble string
	}{Page: page, Style: template.CSS(pageStyle)} //nolint:gosec // it is our own file

	header, status := c.HTTP.Response().Header(), c.Op.Status
	switch {
	case failure != nil:
		told := c.host.explain(c.HTTP, failure)
		data.Trouble, status = told.Message, statusOf(told.Type)
	case page.Stage == oauth.Again:
		header.Set("Location", page.Link)
		status = http.StatusSeeOther
	case page.Stage == oauth.EnterCode:
		header.Set("Refresh", "5")
	case page.Stage != oauth.Confirm && page.Stage != oauth.Connected:
		status = c.Op.OtherStatus
	}
	var body bytes.Buffer
	if err := pageTemplate.Execute(&body, data); err != nil {
		return err
	}
	style := sha256.Sum256([]byte(pageStyle))
	header.Set("Content-Type", htmlType)
	header.Set(
		"Content-Security-Policy",
		"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(style[:])+
			"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	)
	header.Set("Referrer-Policy", "no-referrer")
	c.Send(status, body.Bytes())
	return nil
}
