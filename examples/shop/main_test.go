package main

import (
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

func TestACustomerWhoMovesTakesTheSalesAlong(t *testing.T) {
	kafkatest.Prints(t, "three orders:\nnorth 750\nsouth 100\nann moves south:\nsouth 850\n")
}
