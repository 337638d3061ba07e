package session

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func TestAPictureIsAFileAndNeverBase64(t *testing.T) {
	picture := "\x89PNG\r\n\x1a\n" + strings.Repeat("\x00\x01", 50_000)
	encoded := base64.StdEncoding.EncodeToString([]byte(picture))
	r, err := parseResult(fmt.Appendf(nil, `{"content": [{"type": "image", "mimeType": "image/jpeg", "data": %q}],
		"structuredContent": {"title": "chart", "png": %[1]q}}`, encoded))
	if err != nil {
		t.Fatal(err)
	}
	got := r.outcome(func(text string) string { return text })
	if len(got.Files) != 1 || got.Files[0].MIMEType != "image/png" || string(got.Files[0].Data) != picture {
		t.Errorf("got %d files", len(got.Files))
	}
	if want := `{"title":"chart","png":"` + copyMark + `"}`; got.Text != want || !got.Structured {
		t.Errorf("got the text %.100q, want %q", got.Text, want)
	}
}
