// Package e2e tests the built wardrikd: real processes, real sockets, and real
// signals. It holds only tests.
//
// It is internal to Wardrik and may change in any release.
package e2e
