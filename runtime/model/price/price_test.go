package price

import (
	"testing"

	"charm.land/catwalk/pkg/embedded"

	"github.com/wardrikd/wardrik/runtime/model"
)

func TestLookup(t *testing.T) {
	haiku := Price{1, 5, 0.1, 1.25, 200_000, 64_000}
	for id, want := range map[key]Price{
		{"anthropic", "claude-haiku-4-5"}:          haiku,
		{"anthropic", "claude-haiku-4-5-20251001"}: haiku,
		{"anthropic", "claude-sonnet-4-0"}:         {3, 15, 0.3, 3.75, 200_000, 64_000},
		{"openai", "gpt-4o-mini-2024-07-18"}:       {0.15, 0.6, 0.075, 0.15, 128_000, 8192},   // read in the second column
		{"openai", "gpt-5.5"}:                      {5, 30, 0.5, 5, 1_050_000, 128_000},       // in the first
		{"openai", "gpt-5"}:                        {1.25, 10, 0.125, 1.25, 400_000, 128_000}, // in both
		{"openai", "gpt-5.5-pro"}:                  {30, 180, 30, 30, 1_050_000, 128_000},     // in neither
		{"openai", "gpt-5.6-sol"}:                  {5, 30, 0.5, 6.25, 1_050_000, 128_000},
		{"test", "echo"}:                           {Window: echoWindow},
		{"test", "other"}:                          {},
		{"local", "gpt-5"}:                         {},
		{"openai", "gpt-5-unheard-of"}:             {},
		{"openai", "claude-haiku-4-5"}:             {},
	} {
		if got, ok := Lookup(id.endpoint, id.model); got != want || ok != (want != Price{}) {
			t.Errorf("%v: got %+v, %v", id, got, ok)
		}
	}
}

// A newer list might price two dates of one model differently.
func TestEveryListedModelFindsItsOwnRow(t *testing.T) {
	for _, provider := range embedded.GetAll() {
		for _, row := range provider.Models {
			if got, _ := Lookup(string(provider.ID), row.ID); listed(string(provider.ID)) && got != fromRow(row) {
				t.Errorf("%s: got %+v", row.ID, got)
			}
		}
	}
}

func TestMicroUSD(t *testing.T) {
	usage := model.Usage{Input: 1000, Output: 10, CacheRead: 700, CacheWrite: 200}
	if got := (Price{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75}).MicroUSD(usage); got != 300+150+210+750 {
		t.Errorf("got %d", got)
	}
	if got := (Price{Input: 3, Output: 15}).MicroUSD(usage); got != 3000+150 {
		t.Errorf("with no cache rates got %d", got)
	}
	if got := (Price{Output: 1e30}).MicroUSD(usage); got != maxMicroUSD {
		t.Errorf("with an absurd rate got %d", got)
	}
}
