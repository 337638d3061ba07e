package policy

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// decimal is exactly sign × 0.digits × 10^exponent. The digits have no zero at
// either end, so comparing takes no arithmetic, however large the exponent.
type decimal struct {
	sign     int
	digits   string
	exponent int64
}

// The exponent has at most 18 digits, so adding a length to it cannot overflow.
var decimalSyntax = regexp.MustCompile(`^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,18}))?$`)

// parseDecimal reads a JSON number.
func parseDecimal(s string) (decimal, bool) {
	parts := decimalSyntax.FindStringSubmatch(s)
	if parts == nil {
		return decimal{}, false
	}
	digits := strings.TrimLeft(parts[2]+parts[3], "0")
	if digits == "" {
		return decimal{}, true
	}
	exponent, err := strconv.ParseInt(cmp.Or(parts[4], "0"), 10, 64)
	d := decimal{sign: 1, digits: strings.TrimRight(digits, "0"), exponent: exponent + int64(len(digits)-len(parts[3]))}
	if parts[1] == "-" {
		d.sign = -1
	}
	return d, err == nil
}

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	return d.sign * cmp.Or(cmp.Compare(d.exponent, other.exponent), strings.Compare(d.digits, other.digits))
}
