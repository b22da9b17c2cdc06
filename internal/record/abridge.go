package record

import (
	"fmt"
	"strings"
)

const maxErrorBytes = 16_000

// Abridge returns the text of an application's error or panic, which may quote a whole
// record. It keeps both ends of a long one, since causes are added at either.
func Abridge(v any) string {
	text := fmt.Sprint(v)
	if len(text) <= maxErrorBytes {
		return text
	}
	const half = maxErrorBytes / 2
	return strings.ToValidUTF8(fmt.Sprintf("%s [%d bytes left out] %s", text[:half], len(text)-2*half, text[len(text)-half:]), "\ufffd")
}
