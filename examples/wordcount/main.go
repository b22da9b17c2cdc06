// Wordcount counts the words of a text with a pipeline, on an embedded broker. It
// prints the ten most frequent, and how many distinct ones there are.
//
//	wordcount [FILE]
//
// "-" is standard input. Without a FILE it reads a sample.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/flow"
)

var passages = goka.NewStream("passages", codec.String())

func pipeline() (*flow.App, *flow.Table[int64]) {
	app := flow.NewApp("wordcount")
	words := flow.FlatMap(flow.From(app, passages), func(_, text string) []string {
		return strings.Fields(strings.ToLower(text))
	}, codec.String())
	return app, flow.Count("counts", words.KeyBy(func(_, word string) string { return word }))
}

const (
	sample       = "To count a word, send the word to the key of that word."
	passageBytes = 4 << 10
	maxWordBytes = 100_000
)

// send cuts the text between words, since a line may be longer than a Kafka record.
func send(ctx context.Context, emitter *goka.Emitter, text io.Reader) (err error) {
	words := bufio.NewScanner(text)
	words.Buffer(nil, maxWordBytes)
	words.Split(bufio.ScanWords)
	var passage []byte
	flush := func() {
		err = emitter.Emit(ctx, passages.Message("", string(passage)).WithoutKey(), nil)
		passage = passage[:0]
	}
	for number := 1; err == nil && words.Scan(); number++ {
		if !utf8.Valid(words.Bytes()) {
			return fmt.Errorf("word %d, %.40q, is not UTF-8: save the file in that encoding", number, words.Text())
		}
		passage = append(append(passage, words.Bytes()...), ' ')
		if len(passage) >= passageBytes {
			flush()
		}
	}
	if errors.Is(words.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a word is longer than %d bytes", maxWordBytes)
	}
	if err == nil {
		flush()
	}
	return errors.Join(err, words.Err())
}

func count(ctx context.Context, c *demo.Cluster, text io.Reader) error {
	if err := c.CreateTopics(ctx, passages.Name()); err != nil {
		return err
	}
	emitter, err := goka.NewEmitter(c.Brokers, c.Options...)
	if err != nil {
		return err
	}
	if err := errors.Join(send(ctx, emitter, text), emitter.Close(ctx)); err != nil {
		return err
	}
	app, counts := pipeline()
	if err := c.RunApp(ctx, app); err != nil {
		return err
	}
	words, err := demo.PrintTop(ctx, c, counts.Topic())
	if err == nil {
		fmt.Println("words:", len(words))
	}
	return err
}

func run(ctx context.Context, c *demo.Cluster) error {
	file, err := demo.Open(flag.Args(), sample)
	if err != nil {
		return err
	}
	return errors.Join(count(ctx, c, file), file.Close())
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: wordcount [FILE]
Prints the ten most frequent words of FILE, and the number of distinct ones. "-" is standard input.`)
	}
	flag.Parse()
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
