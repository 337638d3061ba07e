package oauth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"time"

	"golang.org/x/oauth2"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// flow is an account's latest sign-in. It stays until it expires, so that its link
// can say what became of it. Its JSON, sealed, is a stored format.
type flow struct {
	Account
	binding
	Registration string `json:"registration"`
	// Secret is the part of its link that cannot be guessed.
	Secret  string    `json:"secret"`
	Expires time.Time `json:"expires"`
	// Due is when the leader next attends to it.
	Due time.Time `json:"due"`

	// Verifier is PKCE's, in the browser flow.
	Verifier string `json:"verifier,omitempty"`
	// Redeemed is when a node began to exchange the code that the browser brought.
	Redeemed time.Time `json:"redeemed,omitzero"`
	Device   *device   `json:"device,omitempty"`

	Connected bool   `json:"connected,omitempty"`
	Failure   string `json:"failure,omitempty"`
}

// live reports whether the flow may yet connect its account.
func (f flow) live() bool {
	cutOff := !f.Redeemed.IsZero() && passed(f.Redeemed.Add(claimTime))
	return f.Secret != "" && !f.Connected && f.Failure == "" && !cutOff && !passed(f.Expires)
}

func (f flow) authorization(p provider) protocol.Authorization {
	id := f.handle() + f.Secret
	switch {
	case f.Device == nil:
		return protocol.Authorization{URL: p.page + "/start/" + id}
	case p.page == "":
		return protocol.Authorization{URL: f.Device.URL, Code: f.Device.UserCode}
	}
	return protocol.Authorization{URL: p.page + "/device/" + id, Code: f.Device.UserCode}
}

// flow is zero unless there is one that has not expired, with the provider as Settings has it now.
func (s *Service) flow(r *rows.Reader, handle string) (f flow, p provider) {
	if !s.open(r, rows.SignInFlow(handle), &f) || passed(f.Expires) {
		return flow{}, p
	}
	p, err := s.provider(r, f.Provider)
	if err != nil || f.Registration != p.registration() || !f.serves(p) || p.usesDevice() != (f.Device != nil) {
		return flow{}, p
	}
	return f, p
}

// find returns the flow that text names: its handle, and then what proof gives for it.
func (s *Service) find(ctx context.Context, text string, proof func(flow) string) (flow, provider, error) {
	if len(text) <= digestSize {
		return flow{}, provider{}, nil
	}
	if err := s.node.QuietBarrier(ctx); err != nil {
		return flow{}, provider{}, err
	}
	r := rows.NewReader(s.store)
	f, p := s.flow(r, text[:digestSize])
	if !same(text[digestSize:], proof(f)) {
		f = flow{}
	}
	return f, p, r.Err()
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// saveFlow has the leader attend to the flow at due, or when it expires if that is sooner.
func (s *Service) saveFlow(tx *rows.Tx, f flow, due time.Time) {
	if f.Expires.Before(due) {
		due = f.Expires
	}
	if !due.Equal(f.Due) {
		if !f.Due.IsZero() {
			tx.Delete(f.dueKey())
		}
		f.Due = due
		tx.Put(f.dueKey(), nil)
	}
	s.seal(tx, rows.SignInFlow(f.handle()), f)
}

func (f flow) dueKey() string { return rows.SignInFlows.At(f.Due, f.handle()) }

// Begin returns the link of the account's sign-in, which it starts unless one is under way.
func (s *Service) Begin(ctx context.Context, account Account) (link protocol.Authorization, err error) {
	r := rows.NewReader(s.store)
	p, err := s.provider(r, account.Provider)
	if err != nil {
		return link, err
	}
	if f, _ := s.flow(r, account.handle()); f.live() {
		return f.authorization(p), nil
	}
	bound, err := s.bind(ctx, p)
	if err != nil {
		return link, err
	}
	app, err := s.application(ctx, p, bound)
	if err != nil {
		return link, err
	}
	f := flow{
		Account: account, binding: bound, Registration: p.registration(),
		Secret: rand.Text(), Expires: wall.Now().Add(s.Lifetime),
	}
	if !p.usesDevice() {
		f.Verifier = oauth2.GenerateVerifier()
	} else if err := f.startDevice(ctx, p, app); err != nil {
		if _, code := answerOf(err); code == unknownClient {
			_ = s.transact(ctx, func(tx *rows.Tx) { s.forgetClient(tx, p.name, f.Client) }) // or the next try will
		}
		return link, p.failed(err)
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = s.transact(ctx, func(tx *rows.Tx) {
		if rival, _ := s.flow(&tx.Reader, account.handle()); rival.live() {
			link = rival.authorization(p)
			return
		}
		link = f.authorization(p)
		s.saveFlow(tx, f, f.nextPoll())
	})
	return link, err
}

// conclude records how a flow ended: with a token, or else a failure. It returns
// the flow as it then is, or zero if that has been withdrawn or replaced meanwhile.
func (s *Service) conclude(ctx context.Context, begun flow, token *oauth2.Token, failure string) (f flow, err error) {
	err = s.transact(ctx, func(tx *rows.Tx) {
		var p provider
		f, p = s.flow(&tx.Reader, begun.handle())
		if f.Secret != begun.Secret {
			f = flow{}
		}
		if f.Secret == "" || f.Connected {
			return
		}
		f.Connected, f.Failure = token != nil, failure
		if f.Connected {
			s.saveGrant(tx, f.Account, newGrant(p, f.binding, token))
			eventlog.AppendAct(tx, wall.Now(), eventlog.Connected, eventlog.Act{
				By: protocol.Ref{ID: access.PrincipalOf(f.Principal)}, Provider: f.Provider,
			})
		}
		if failure == answeredWith(unknownClient) {
			s.forgetClient(tx, f.Provider, f.Client)
		}
		s.saveFlow(tx, f, f.Expires)
	})
	if err == nil && f.Failure != "" {
		s.log.Warn("a sign-in failed", "provider", f.Provider, "principal", f.Principal, "cause", f.Failure)
	}
	return f, err
}

// Attend acts, for the leader, on a flow's key in the index of due times. What fails comes up again.
func (s *Service) Attend(ctx context.Context, key, handle string) {
	if f, p := s.flow(rows.NewReader(s.store), handle); f.live() && f.Device != nil && f.dueKey() == key {
		_ = s.detach(ctx, func(ctx context.Context) error { return s.poll(ctx, f, p) })
		return
	}
	_ = s.transact(ctx, func(tx *rows.Tx) {
		var f flow
		// A key that is not the flow's own was left by an earlier one.
		if !s.open(&tx.Reader, rows.SignInFlow(handle), &f) || f.dueKey() == key {
			tx.Delete(rows.SignInFlow(handle))
			// An issuer that has forgotten a client says so to the person, and never sends them back.
			if f.Device == nil && f.Redeemed.IsZero() {
				s.forgetClient(tx, f.Provider, f.Client)
			}
		}
		tx.Delete(key)
	})
}
