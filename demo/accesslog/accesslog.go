// Package accesslog reads a web server's log, in Common Log Format, for the examples.
package accesslog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

const (
	timeLayout = "2/Jan/2006:15:04:05 -0700"
	quoted     = `"(?:[^"\\]|\\.)*"`
)

// logLine allows fields after the size, as in the combined format. It matches the
// whole line, so that two lines which have run together do not count as one.
var logLine = regexp.MustCompile(`^([[:graph:]]{1,255})\s+\S+\s+\S+\s+\[([^\]]*)\]\s+(` + quoted +
	`)\s+(?:\d{3}|-)\s+(?:\d+|-)(?:\s+(?:` + quoted + `|\[[^\]/]*\]|[^\s"\[]+))*$`)

// A Request is one line of the log.
type Request struct {
	Client      string
	Section     string // the path, as the line has it
	UnixSeconds int64
}

// Time returns when the request was made.
func (r Request) Time() time.Time { return time.Unix(r.UnixSeconds, 0) }

// Load is Lines in the order in which the requests were made. A live stream is close
// to that, and a window's grace covers the rest, but a file can be in any order.
func Load(args []string) ([]Request, error) {
	log, err := Lines(args)
	slices.SortFunc(log, func(a, b Request) int { return cmp.Compare(a.UnixSeconds, b.UnixSeconds) })
	return log, err
}

// Lines reads the file that a command line names, which is standard input for "-", or else a generated sample.
func Lines(args []string) ([]Request, error) {
	file, err := demo.Open(args, sample())
	if err != nil {
		return nil, err
	}
	log, err := read(file, os.Stderr)
	return log, errors.Join(err, file.Close())
}

// Requests is the stream of them, by client.
var Requests = goka.NewStream("requests", codec.JSON[Request]())

// Send creates that stream and some other topics, and writes the log to it.
func Send(ctx context.Context, c *demo.Cluster, log []Request, topics ...string) error {
	emitter, err := goka.NewEmitter(c.Brokers, c.Options...)
	if err != nil {
		return err
	}
	err = c.CreateTopics(ctx, append(topics, Requests.Name())...)
	for i := 0; i < len(log) && err == nil; i++ {
		err = emitter.Emit(ctx, Requests.Message(log[i].Client, log[i]), nil)
	}
	return errors.Join(err, emitter.Close(ctx))
}

func parse(line string) (Request, error) {
	if strings.Contains(line, "\r") {
		return Request{}, errors.New("it holds a carriage return, but lines must end in LF or CRLF")
	}
	fields := logLine.FindStringSubmatch(line)
	if fields == nil {
		return Request{}, fmt.Errorf("%.80q is not in Common Log Format", line)
	}
	at, err := time.Parse(timeLayout, fields[2])
	if err != nil {
		return Request{}, fmt.Errorf("%.40q is not a time such as 17/May/2015:10:05:03 +0000", fields[2])
	}
	if year := at.UTC().Year(); at.Unix() <= 0 || year > 9999 {
		return Request{}, fmt.Errorf("%q is not after the start of 1970 and before the year 10000", fields[2])
	}
	return Request{strings.Clone(fields[1]), sectionOf(fields[3]), at.Unix()}, nil
}

// sectionOf takes a request line in its quotes. One without a path has the section "-".
func sectionOf(requestLine string) string {
	if words := strings.Fields(strings.Trim(requestLine, `"`)); len(words) > 1 {
		return strings.Clone(words[1])
	}
	return "-"
}

// read names each line that it cannot parse, and carries on. It fails if that is all of them.
func read(text io.Reader, complaints io.Writer) (log []Request, err error) {
	lines := bufio.NewReader(text)
	skipped := 0
	for number := 1; err == nil; number++ {
		var line string
		line, err = lines.ReadString('\n')
		// Each of several files that were concatenated may bring a byte order mark.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" {
			continue
		}
		if r, problem := parse(line); problem == nil {
			log = append(log, r)
		} else {
			skipped++
			_, _ = fmt.Fprintf(complaints, "line %d is not counted: %v\n", number, problem)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case skipped > 0 && len(log) == 0:
		return nil, errors.New("no line could be parsed")
	}
	return log, nil
}

// sample is six hours of requests, most of them by a few clients.
func sample() string {
	clients := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 49)
	start := time.Date(2024, time.March, 11, 9, 0, 0, 0, time.UTC)
	paths := []string{"/", "/blog", "/images", "/about"}
	var text strings.Builder
	for i := range 6 * 360 {
		at := start.Add(time.Duration(i) * 10 * time.Second)
		fmt.Fprintf(&text, "client-%02d - - [%s] \"GET %s HTTP/1.1\" 200 512\n", clients.Uint64()+1, at.Format(timeLayout), paths[i%7%len(paths)])
	}
	return text.String()
}
