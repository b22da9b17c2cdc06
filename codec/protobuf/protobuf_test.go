package protobuf

import (
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestMessagesUseTheWireFormat(t *testing.T) {
	c := New[*wrapperspb.StringValue]()
	data, err := c.Encode(wrapperspb.String("hi"))
	if err != nil || string(data) != "\x0a\x02hi" {
		t.Fatalf("got %q, %v", data, err)
	}
	if back, err := c.Decode(data); err != nil || back.GetValue() != "hi" {
		t.Fatalf("got %v, %v", back, err)
	}
	if _, err := c.Decode(data[:3]); err == nil {
		t.Error("half a message is no error")
	}
}
