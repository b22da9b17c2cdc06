package demo

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open opens the file that a command line's arguments name, which is standard input for "-".
// Without an argument it returns the sample. It heeds a byte order mark, and takes any other text as it is.
func Open(args []string, sample string) (text io.ReadCloser, err error) {
	switch {
	case len(args) == 0:
		return io.NopCloser(strings.NewReader(sample)), nil
	case len(args) > 1:
		return nil, fmt.Errorf("want at most one FILE, after the flags, but got %q", args)
	case args[0] == "-":
		text = io.NopCloser(os.Stdin)
	default:
		if text, err = os.Open(args[0]); err != nil {
			return nil, err
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(text, unicode.BOMOverride(transform.Nop)), text}, nil
}
