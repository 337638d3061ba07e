package api

import (
	"encoding/base64"

	"github.com/wardrikd/wardrik/protocol"
)

// keyBookmark is the next of a list that is sorted by one key: the first key of the following page.
func keyBookmark(key string) *string { return new(base64.RawURLEncoding.EncodeToString([]byte(key))) }

func parseKeyPage(page protocol.Page) (from string, limit int, err error) {
	key, err := base64.RawURLEncoding.DecodeString(page.After)
	if err != nil {
		return "", 0, notAPage("after")
	}
	limit, err = pageSize(page.Limit, maxListed)
	return string(key), limit, err
}
