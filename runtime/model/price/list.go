package price

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"sync"
	"time"
)

// listJSON is written by `make prices`.
//
//go:embed list.json
var listJSON []byte

// echoWindow gives test:echo the window of an ordinary model.
const echoWindow = 200_000

// Lookup finds today's price of a model of a built-in endpoint. An ID that is
// not listed finds its model without the date at its end.
func Lookup(endpoint, model string) (Price, bool) {
	if endpoint == "test" && model == "echo" {
		return Price{Window: echoWindow}, true
	}
	return lookupAt(time.Now(), endpoint, model)
}

// version is a maker's form of date, or an alias that stands for one.
var version = regexp.MustCompile(`-(20\d{6}|20\d\d-\d\d-\d\d|00\d|latest|0)$`)

func lookupAt(now time.Time, endpoint, model string) (Price, bool) {
	for _, id := range []string{model, version.ReplaceAllString(model, "")} {
		if row, ok := list()[key{endpoint, id}]; ok {
			return row.at(now), true
		}
	}
	return Price{}, false
}

// row is a model. Makers announce changes of price, so it has periods, the oldest first.
type row struct {
	Endpoint string   `json:"endpoint"`
	IDs      []string `json:"ids"`
	Window   int      `json:"window"`
	Periods  []struct {
		From time.Time `json:"from"`
		Price
	} `json:"periods"`
}

func (r *row) at(now time.Time) (price Price) {
	for _, period := range r.Periods {
		if !period.From.After(now) {
			price = period.Price
		}
	}
	price.Window = r.Window
	return price
}

type key struct{ endpoint, model string }

var list = sync.OnceValue(func() map[key]*row {
	var file struct{ Models []*row }
	if err := json.Unmarshal(listJSON, &file); err != nil {
		panic("the built-in price list is damaged: " + err.Error())
	}
	rows := map[key]*row{}
	for _, row := range file.Models {
		for _, id := range row.IDs {
			rows[key{row.Endpoint, id}] = row
		}
	}
	return rows
})
