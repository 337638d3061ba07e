// Package manual is internal. It has only tests, which keep the links of the manual whole.
package manual
