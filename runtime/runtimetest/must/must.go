// Package must turns an error that a test does not expect into that test's failure.
//
// It is internal to Wardrik and may change in any release.
package must

import "testing"

// Get takes a call's results, and then a test. It stops that test on an error, and leaves the others to run:
//
//	snapshot := must.Get(scope.Read(ctx, target))(t)
//
// The test comes second because Go spreads a call's results only over a whole list of arguments.
// The linter reports a Get that is never given its test.
func Get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
