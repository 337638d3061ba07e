package adapter

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
)

func FuzzDecodeIsUnmarshal(f *testing.F) {
	for _, seed := range []string{
		`{"text":"a\u00e9\ud83d","n":1,"raw":{"a": 1},"any":[1.5,{"b":null}],"list":[{"text":"x"}],"other":{}}`,
		`{"TEXT":"case","t_ext":"no","text":"twice"}`, "{\"text\":\"\xff\"}", `{"text":null,"raw":null,"list":null}`,
		`{"list":[{"text":"a"}],"list":[{}]}`, `{"n":-1}`, `{"n":1.0}`, `{"text":1,"n":2}`, `{"text":"a"} x`, `null`, `{`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		type event struct {
			Text string `json:"text"`
			N    uint32
			Raw  json.RawMessage
			Any  any
			List []struct{ Text string }
		}
		got, want := event{Text: "preset"}, event{Text: "preset"}
		err, wantErr := Decode(data, &got), json.Unmarshal(data, &want)
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
		if quoted, _ := json.Marshal(string(data)); quotedSize(string(data)) != len(quoted)-2 {
			t.Errorf("%s was counted as %d bytes", quoted, quotedSize(string(data)))
		}
	})
}
