package keyring

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

func mustParse(t *testing.T, list string) Keyring {
	t.Helper()
	k, err := Parse(list)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestDerivationNeverChanges(t *testing.T) {
	key := mustParse(t, strings.Repeat("A", 43)+"=").Derive("vault")[0]
	const secret = "7fd269da1d2bdd64e10ec1f7420afbf01b9db7374506b2fa0c20205035772451"
	if key.ID != "ca74bf10" || hex.EncodeToString(key.Secret[:]) != secret {
		t.Fatalf("derived %s %x", key.ID, key.Secret)
	}
}

func TestListKeepsOrderAndForgivesSpace(t *testing.T) {
	a, b := Generate(), Generate()
	keys := mustParse(t, " "+a+" , "+b+","+a+"\r\n").Derive("vault")
	if len(keys) != 2 || keys[0] != mustParse(t, a).Derive("vault")[0] ||
		keys[1] != mustParse(t, b).Derive("vault")[0] {
		t.Fatalf("keys = %v", keys)
	}
	other := mustParse(t, a).Derive("gossip")[0]
	if other.ID != keys[0].ID || other.Secret == keys[0].Secret {
		t.Fatal("purposes must share the ID and not the secret")
	}
}

func TestBadListsAreRefusedWithoutShowingKeys(t *testing.T) {
	good := Generate()
	for _, list := range []string{"", " \n", good[:40], good + ",", good + ",hunter2", good + good} {
		_, err := Parse(list)
		if err == nil || strings.Contains(err.Error(), good[:8]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q) = %v", list, err)
		}
	}
}

func TestKeysPrintAsIDs(t *testing.T) {
	k := mustParse(t, Generate())
	id := k.IDs()[0]
	if got := fmt.Sprintf("%#v %x", k, k.Derive("vault")[0]); got != id+" "+id {
		t.Fatalf("printed %s", got)
	}
}
