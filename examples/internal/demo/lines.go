package demo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes keeps a line and its key within Kafka's default limit on a record.
const maxLineBytes = 500_000

// Open opens a file, or standard input for "-".
func Open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(name)
}

// Decode heeds a byte order mark, and takes any other text as it is.
func Decode(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// EachLine calls visit for each line that is not blank. An error names its line.
func EachLine(text io.Reader, visit func(line string) error) error {
	lines := bufio.NewScanner(Decode(text))
	lines.Buffer(nil, maxLineBytes)
	number := 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.Contains(line, "\r") {
			return fmt.Errorf("line %d holds a carriage return: lines must end in LF or CRLF", number)
		}
		if line == "" {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d bytes", number, maxLineBytes)
	}
	return lines.Err()
}
