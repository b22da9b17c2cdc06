package lossless

import (
	"bytes"
	"encoding/json"
)

// A cursor finds where the parts of valid JSON begin and end, and allocates nothing.
// On other bytes its answers mean nothing, but it comes to an end.
type cursor struct {
	data []byte
	at   int
}

// peek passes over spaces and separators. It returns the byte after them, or zero at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.data); c.at++ {
		if b := c.data[c.at]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// value passes over the next value, and returns it.
func (c *cursor) value() []byte {
	c.peek()
	start := c.at
	for depth := 0; c.at < len(c.data); {
		switch c.data[c.at] {
		case '"':
			c.at = endOfString(c.data, c.at)
		case '{', '[':
			c.at, depth = c.at+1, depth+1
		case '}', ']':
			c.at, depth = c.at+1, depth-1
		default:
			for c.at++; c.at < len(c.data) && !endsScalar(c.data[c.at]); {
				c.at++
			}
		}
		if depth <= 0 {
			break
		}
		c.peek()
	}
	return c.data[start:c.at]
}

func endsScalar(b byte) bool { return b == ',' || b == '}' || b == ']' || b <= ' ' }

// endOfString looks for a quote that follows an even number of backslashes.
func endOfString(data []byte, start int) int {
	for end := start + 1; ; {
		length := bytes.IndexByte(data[end:], '"')
		if length < 0 {
			return len(data)
		}
		text := data[end : end+length]
		end += length + 1
		escaped := false
		for i := length - 1; i >= 0 && text[i] == '\\'; i-- {
			escaped = !escaped
		}
		if !escaped {
			return end
		}
	}
}

// enter moves into an object or array, if the next value is the one that the shape is for.
func (c *cursor) enter(s *shape) bool {
	if s == nil || s.isList && c.peek() != '[' || !s.isList && c.peek() != '{' {
		return false
	}
	c.at++
	return true
}

// next moves to the next value of what was entered, and returns its quoted key if it has one. At the end it moves out.
func (c *cursor) next(s *shape) (key []byte, more bool) {
	if b := c.peek(); b == 0 || b == '}' || b == ']' {
		c.at = min(c.at+1, len(c.data))
		return nil, false
	}
	if s.isList {
		return nil, true
	}
	start := c.at
	c.at = endOfString(c.data, start)
	key = c.data[start:c.at]
	return key, len(key) >= len(`""`)
}

// A member is a part of an object, or an item of an array, which has no key.
type member struct{ key, value []byte }

// split returns false for a value of another kind than the shape's, such as null.
func (s *shape) split(data []byte) (members []member, fits bool) {
	c := cursor{data: data}
	if !c.enter(s) {
		return nil, false
	}
	for key, more := c.next(s); more; key, more = c.next(s) {
		members = append(members, member{key, c.value()})
	}
	return members, true
}

func (s *shape) join(members []member) []byte {
	parts := make([][]byte, len(members))
	for i, m := range members {
		if parts[i] = m.value; m.key != nil {
			parts[i] = bytes.Join([][]byte{m.key, m.value}, []byte(":"))
		}
	}
	opener, closer := byte('{'), byte('}')
	if s.isList {
		opener, closer = '[', ']'
	}
	return append(append([]byte{opener}, bytes.Join(parts, []byte(","))...), closer)
}

func unquote(key []byte) (name string) {
	if bytes.IndexByte(key, '\\') < 0 {
		return string(key[1 : len(key)-1])
	}
	_ = json.Unmarshal(key, &name) // a key that is damaged matches nothing
	return name
}
