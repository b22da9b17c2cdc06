// Package integration tests processors, views and emitters against a broker,
// through the API that a user has. It holds nothing but tests.
//
// The broker is kfake, which runs inside the test, or the cluster that
// GOKA_BROKERS names. Start with promises_test.go. The helpers that all tests
// share are in helpers_test.go, and testdata/formats has a recording of what
// each release stored. The folder examples runs the programs in ../examples.
package integration
