// Package words writes quantities for people.
//
// It is internal to Wardrik and may change in any release.
package words

import "fmt"

// Count is n with its noun, as in "2 nodes".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Bytes is a size, as in "1.5GiB".
func Bytes[N int64 | uint64](n N) string {
	if n < 1024 {
		return fmt.Sprint(n, "B")
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, units[0])
}
