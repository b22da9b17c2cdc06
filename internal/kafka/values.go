package kafka

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// What follows reads a property's value as librdkafka does.

// leadingInteger matches what C's strtol reads. It ignores the rest.
var leadingInteger = regexp.MustCompile(`^[+-]?(0x[0-9a-f]+|0[0-7]*|[0-9]+)`)

// keyword returns a value that is one of a list of words.
func keyword(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

// integer returns zero for a value that is not a number.
func integer(value any) int {
	n, _ := strconv.ParseInt(leadingInteger.FindString(keyword(fmt.Sprint(value))), 0, 32)
	return int(n)
}

func isTrue(value string) bool {
	return value == "1" || keyword(value) == "t" || keyword(value) == "true"
}
func isFalse(value string) bool {
	return value == "0" || keyword(value) == "f" || keyword(value) == "false"
}
