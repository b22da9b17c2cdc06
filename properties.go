package goka

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
)

// WithPropertiesFile is [WithProperty] for each entry of a file in the format of Java's
// properties, which it reads at once. The file may also give bootstrap.servers, and
// the constructor then needs no brokers. Of two options that set a property, the later one wins.
func WithPropertiesFile(path string) Option {
	entries, err := readProperties(path)
	if err != nil {
		return config.NewOption("WithPropertiesFile", err, nil)
	}
	return outsideProperties("WithPropertiesFile", entries, func(string) string { return path })
}

func readProperties(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil || !utf8.Valid(text) {
		return nil, fmt.Errorf("%s is not saved as UTF-8", path)
	}
	// The parser would expand ${...} in a password, and would end a continued line at CRLF.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(joinSurrogates(strings.ReplaceAll(string(text), "\r\n", "\n"))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed.Map(), nil
}

// escapes matches a pair of surrogates, between which the line may be continued, or else any other escape.
var escapes = regexp.MustCompile(`(?s)\\u([dD][89abAB][[:xdigit:]]{2})(?:\\\n[ \t\f]*)?\\u([dD][c-fC-F][[:xdigit:]]{2})|\\.`)

// joinSurrogates makes one character of the two escapes that Java writes for it. The parser would take each for a broken one.
func joinSurrogates(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(escape string) string {
		halves := escapes.FindStringSubmatch(escape)
		high, highErr := strconv.ParseUint(halves[1], 16, 16)
		low, lowErr := strconv.ParseUint(halves[2], 16, 16)
		if highErr != nil || lowErr != nil {
			return escape
		}
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}

// serviceLink matches what Kubernetes sets for a service whose name is the prefix.
var serviceLink = regexp.MustCompile(`^(SERVICE_HOST$|(SERVICE_)?PORT($|_))`)

// WithPropertiesFromEnv is [WithPropertiesFile] for the environment variables that begin with a prefix.
// With "SHOP_KAFKA_", SHOP_KAFKA_SASL_USERNAME sets sasl.username. Two underscores stand for one.
func WithPropertiesFromEnv(prefix string) Option {
	if prefix = strings.TrimSuffix(prefix, "_") + "_"; prefix == "_" {
		return config.NewOption("WithPropertiesFromEnv", errors.New("the prefix is empty"), nil)
	}
	entries, variables := map[string]string{}, map[string]string{}
	dotted := strings.NewReplacer("__", "_", "_", ".")
	for _, assignment := range os.Environ() {
		variable, value, _ := strings.Cut(assignment, "=")
		if rest, ours := strings.CutPrefix(variable, prefix); ours && !serviceLink.MatchString(rest) {
			name := dotted.Replace(strings.ToLower(rest))
			entries[name], variables[name] = value, variable
		}
	}
	return outsideProperties("WithPropertiesFromEnv", entries, func(name string) string { return variables[name] })
}

// outsideProperties checks all names now, while an error can still say where one came from.
func outsideProperties(option string, entries map[string]string, origin func(name string) string) Option {
	accepted := map[string]string{}
	var brokers []string
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		value := strings.TrimSpace(entries[name]) // as Java's clients do
		if kafka.IsBrokerList(name) {
			brokers = strings.Fields(strings.ReplaceAll(value, ",", " "))
			continue
		}
		known, err := kafka.Property(name, value)
		if err == nil && !kafka.IsProperty(known) && entries["plugin.library.paths"] == "" { // plugins bring their own
			err = unknownProperty(name)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", origin(name), err))
		}
		accepted[known] = value
	}
	problems = slices.CompactFunc(problems, func(a, b error) bool { return a.Error() == b.Error() })
	return config.NewOption(option, errors.Join(problems...), func(c *config.Config) {
		maps.Copy(c.Properties, accepted)
		if len(brokers) > 0 {
			c.Brokers = brokers
		}
	})
}

var dottedName = regexp.MustCompile(`^[a-z][a-z0-9_]*(\.[a-z0-9_]+)+$`)

// unknownProperty does not quote what may be the rest of a password or of a private key.
func unknownProperty(name string) error {
	if dottedName.MatchString(name) {
		return fmt.Errorf("librdkafka has no property %.100q", name)
	}
	return errors.New("an entry does not name a property; in a file, a value goes on in the next line only after a backslash")
}
