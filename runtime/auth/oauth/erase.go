package oauth

import (
	"encoding/json"

	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// SignOut removes a principal's grants and flows at every provider in Settings. It finds even those that Holder cannot.
func (s *Service) SignOut(tx *rows.Tx, principal string) {
	for provider := range s.settings.OAuth(&tx.Reader).Providers {
		for _, vouched := range []bool{false, true} {
			handle := Account{Principal: access.Account(principal, vouched), Provider: provider}.handle()
			tx.Delete(rows.SignIn(handle))
			tx.Delete(rows.SignInFlow(handle))
		}
	}
}

// Holder returns the principal of a row under rows.SignIns. It is "" for a client, for a grant that was last written
// below capability level 2, and for a row whose key is lost.
func (s *Service) Holder(row rows.Keyed) string {
	var account Account
	plain, err := s.vault.Open(row.Key, row.Value)
	if err != nil || json.Unmarshal(plain, &account) != nil {
		return ""
	}
	return access.PrincipalOf(account.Principal)
}
