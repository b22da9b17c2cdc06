package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/config"
)

// assumedTokenLife has the token's command run once a minute. The tool cannot know how long a token lasts.
const assumedTokenLife = 2 * time.Minute

// A connection is what the flags of every command say about reaching the brokers.
type connection struct {
	brokers []string
	options []goka.Option // in the order of the flags
}

func (c *connection) declare(flags *flag.FlagSet, stderr io.Writer) {
	option := func(name, usage string, from func(string) goka.Option) {
		flags.Func(name, usage, func(value string) error {
			c.options = append(c.options, from(value))
			return nil
		})
	}
	flags.Func("brokers", "comma-separated `addresses`; required unless a file or the environment has bootstrap.servers", func(list string) error {
		c.brokers = strings.Split(list, ",")
		return nil
	})
	flags.Func("X", "a librdkafka property, as `name=value`; may be repeated", func(property string) error {
		name, value, ok := strings.Cut(property, "=")
		if !ok {
			return errors.New("want name=value")
		}
		c.options = append(c.options, goka.WithProperty(name, value))
		return nil
	})
	option("properties", "a `file` of librdkafka properties", goka.WithPropertiesFile)
	option("env", "take librdkafka properties from the environment variables with this `prefix`", goka.WithPropertiesFromEnv)
	option("token-command", "a shell `command` that prints an OAuth token", func(command string) goka.Option {
		return goka.WithOAuthToken(func(ctx context.Context) (goka.Token, error) { return tokenFrom(ctx, command, stderr) })
	})
}

func (c *connection) config() (config.Config, error) {
	cfg, err := config.New(config.View, c.brokers, c.options)
	if errors.Is(err, config.ErrNoBrokers) && len(c.brokers) == 0 {
		err = errors.Join(errors.New("-brokers is required"), err)
	}
	return cfg, err
}

func tokenFrom(ctx context.Context, command string, stderr io.Writer) (goka.Token, error) {
	shell := exec.CommandContext(ctx, "sh", "-c", command)
	shell.Stderr, shell.WaitDelay = stderr, time.Second
	printed, err := shell.Output()
	if err != nil {
		return goka.Token{}, fmt.Errorf("-token-command: %w", err)
	}
	return goka.Token{Value: strings.TrimSpace(string(printed)), Expiry: time.Now().Add(assumedTokenLife)}, nil
}
