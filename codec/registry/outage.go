package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rest"

	"github.com/goka/goka/codec"
)

func unavailable(err error) error {
	return fmt.Errorf("the schema registry is %w: %w", codec.ErrUnavailable, err)
}

// requestFailure is for an error that can only have come from a request. All
// are outages, except the registry's answer that it has no such thing.
func requestFailure(err error) error {
	if _, answered := errors.AsType[*rest.Error](err); answered && !isOutage(err) {
		return err
	}
	return unavailable(err)
}

// isOutage recognizes the failed requests among errors that may also be a message's.
func isOutage(err error) bool {
	if answer, ok := errors.AsType[*rest.Error](err); ok {
		switch answer.Status {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests:
			return true
		default:
			return answer.Status >= http.StatusInternalServerError
		}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Op != "parse" // which is a URL in the message
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true
	}
	_, disconnected := errors.AsType[*net.OpError](err)
	return disconnected || lacksToken(err)
}

// lacksToken goes by the text, since most of these errors have no type.
func lacksToken(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if text := err.Error(); strings.HasPrefix(text, "oauth2: ") || strings.HasPrefix(text, "failed to get UAMI token") {
			return true
		}
	}
	return false
}

// isBrokenReply recognizes a reply that is cut short or is not JSON. A damaged
// message gives the same errors, so it is only for calls that parse none.
func isBrokenReply(err error) bool {
	if _, ofValue := errors.AsType[*json.MarshalerError](err); ofValue {
		return false
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	return notJSON || isCutShort(err)
}

func isCutShort(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
