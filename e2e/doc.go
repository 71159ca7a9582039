// Package e2e holds the tests that run the real binary, as its users do, on both brokers.
package e2e
