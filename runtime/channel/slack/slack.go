// Package slack is Slack as a channel.Service: the Events API and Socket Mode coming in, and the Web API going out.
//
// It is internal to Wardrik and may change in any release.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
)

const (
	defaultAPI  = "https://slack.com/api/"
	callTimeout = 15 * time.Second
	fileTimeout = 2 * time.Minute
	// maxWaits bounds how often one call waits out a rate limit.
	maxWaits = 5
)

// The errors of Slack's that trying again would not mend, and those that are about a post's blocks.
var (
	refusals = []string{
		"channel_not_found", "not_in_channel", "is_archived", "message_not_found", "thread_not_found", "user_not_found",
		"user_not_visible", "user_not_in_channel", "cant_update_message", "cant_delete_message", "edit_window_closed",
		"cannot_reply_to_message", "restricted_action", "restricted_action_read_only_channel", "no_text",
		"restricted_action_thread_locked", "restricted_action_non_threadable_channel", "invalid_arguments",
		"block_mismatch",
	}
	badBlocks = []string{"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"}
)

type workspace struct {
	api    *slackapi.Client
	client *http.Client
	config protocol.Channel

	mu sync.Mutex
	// resumes has, for each method that Slack has limited, when it may be called again.
	resumes map[string]time.Time
}

// Opener returns what opens Slack's channels. They all make their calls with client.
func Opener(client *http.Client) channel.Open {
	return func(config protocol.Channel) channel.Service {
		config.APIURL = strings.TrimSuffix(cmp.Or(config.APIURL, defaultAPI), "/") + "/"
		return &workspace{
			client: client, config: config, resumes: map[string]time.Time{},
			api: slackapi.New(config.Token, slackapi.OptionAPIURL(config.APIURL), slackapi.OptionHTTPClient(client),
				slackapi.OptionAppLevelToken(config.AppToken)),
		}
	}
}

// call keeps to Retry-After, which Slack sets for each method in a workspace. A call that was limited had no effect.
func (w *workspace) call(ctx context.Context, method string, try func(context.Context) error) (err error) {
	for range maxWaits {
		select {
		case <-time.After(w.limitedFor(method)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if w.limitedFor(method) > 0 { // another call has been told to wait longer
			err = fmt.Errorf("%s: rate limited", method)
			continue
		}
		err = w.once(ctx, method, try)
		if _, limited := errors.AsType[*slackapi.RateLimitedError](err); !limited {
			break
		}
	}
	return err
}

func (w *workspace) once(ctx context.Context, method string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := try(ctx)
	if limit, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		w.mu.Lock()
		w.resumes[method] = time.Now().Add(limit.RetryAfter)
		w.mu.Unlock()
	}
	switch {
	case err == nil:
		return nil
	case slices.Contains(refusals, codeOf(err)) || slices.Contains(badBlocks, codeOf(err)):
		return fmt.Errorf("%s %w: %w", method, channel.ErrRefused, err)
	}
	return fmt.Errorf("%s: %w", method, err)
}

func (w *workspace) limitedFor(method string) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Until(w.resumes[method])
}

// codeOf is the error that Slack answered with, or "" if it gave no such answer.
func codeOf(err error) string {
	answer, _ := errors.AsType[slackapi.SlackErrorResponse](err)
	return answer.Err
}

func (w *workspace) Identify(ctx context.Context) (self channel.Identity, err error) {
	err = w.call(ctx, "auth.test", func(ctx context.Context) error {
		answer, err := w.api.AuthTestContext(ctx)
		if err != nil {
			return err
		}
		self = channel.Identity{Workspace: answer.TeamID, Bot: answer.UserID}
		if listed := answer.Header.Get("X-OAuth-Scopes"); listed != "" {
			granted := strings.Split(strings.ReplaceAll(listed, " ", ""), ",")
			self.MissingScopes = slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool {
				return slices.Contains(granted, scope)
			})
		}
		return nil
	})
	return self, err
}

func (w *workspace) Person(ctx context.Context, id string) (person channel.Person, err error) {
	err = w.call(ctx, "users.info", func(ctx context.Context) error {
		user, err := w.api.GetUserInfoContext(ctx, id)
		if err != nil {
			return err
		}
		person = channel.Person{
			Name: cmp.Or(user.Profile.DisplayName, user.RealName, user.Name), Workspace: user.TeamID,
			Guest: user.IsRestricted || user.IsUltraRestricted || user.IsStranger, Inactive: user.IsBot || user.Deleted,
		}
		if user.IsEmailConfirmed {
			person.Email = user.Profile.Email
		}
		return nil
	})
	return person, err
}

func (w *workspace) RoomName(ctx context.Context, room string) (name string, err error) {
	err = w.call(ctx, "conversations.info", func(ctx context.Context) error {
		info, err := w.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: room})
		if err == nil {
			name = info.Name
		}
		return err
	})
	return name, err
}

// Download sends the token only to Slack, since a file's address can be one that a person typed.
func (w *workspace) Download(ctx context.Context, file channel.File, limit int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, file.URL, nil)
	if err != nil || !w.hosts(request.URL) {
		return nil, fmt.Errorf("%w: it is not kept in Slack", channel.ErrRefused)
	}
	request.Header.Set("Authorization", "Bearer "+w.config.Token)
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// Without the scope, Slack answers with its page for signing in.
	signInPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && file.MIMEType != "text/html"
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return nil, fmt.Errorf("download a file: %s", response.Status)
	case code != http.StatusOK || signInPage:
		return nil, fmt.Errorf("%w: Slack does not give it out", channel.ErrRefused)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%w: it is too large", channel.ErrRefused)
	}
	return data, err
}

func (w *workspace) hosts(address *url.URL) bool {
	origin := address.Scheme + "://" + address.Host + "/"
	return strings.HasPrefix(w.config.APIURL, origin) ||
		w.config.APIURL == defaultAPI && origin == "https://files.slack.com/"
}
