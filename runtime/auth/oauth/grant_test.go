package oauth

import (
	"testing"
	"time"
)

func TestAGrantsState(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		grant             grant
		want, whenRefused grantState
	}{
		"none":                 {grant{}, needsSignIn, needsSignIn},
		"lasting":              {grant{Access: "a"}, tokenReady, tokenRefused},
		"fresh":                {grant{Access: "a", Refresh: "r", Stale: future}, tokenReady, needsRefresh},
		"stale":                {grant{Access: "a", Refresh: "r", Stale: past}, tokenStale, needsRefresh},
		"stale for good":       {grant{Access: "a", Stale: past}, tokenReady, tokenRefused},
		"stale and claimed":    {grant{Access: "a", Stale: past, ClaimEnds: future}, tokenReady, beingRefreshed},
		"expired":              {grant{Access: "a", Refresh: "r", Expires: past}, needsRefresh, needsRefresh},
		"expired for good":     {grant{Access: "a", Expires: past}, needsSignIn, needsSignIn},
		"expired and claimed":  {grant{Access: "a", Expires: past, ClaimEnds: future}, beingRefreshed, beingRefreshed},
		"its claimer has died": {grant{Access: "a", Expires: past, ClaimEnds: past}, needsSignIn, needsSignIn},
	} {
		if got := c.grant.state(false); got != c.want {
			t.Errorf("%s: state %d, want %d", name, got, c.want)
		}
		if got := c.grant.state(true); got != c.whenRefused {
			t.Errorf("%s, refused: state %d, want %d", name, got, c.whenRefused)
		}
	}
}
