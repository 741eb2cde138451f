// Package doctest holds the tests that keep the documentation true.
package doctest
