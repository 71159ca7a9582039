// Package repocheck holds the tests of the repository itself: who imports whom, and where its links lead.
package repocheck
