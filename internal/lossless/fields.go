package lossless

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// HasUnknownFields implements [Keeper].
func (t *Type) HasUnknownFields(stored []byte) bool {
	return t.root != nil && t.root.firstUnknown(&cursor{data: stored}) != nil
}

// KeepUnknownFields implements [Keeper].
func (t *Type) KeepUnknownFields(stored, updated []byte) ([]byte, error) {
	if !t.HasUnknownFields(stored) || !json.Valid(stored) {
		return updated, nil
	}
	return t.root.merge(stored, updated)
}

// firstUnknown returns the quoted key of an unknown field in the next value. If there is none, it has passed over the value.
func (s *shape) firstUnknown(c *cursor) []byte {
	if !c.enter(s) {
		c.value()
		return nil
	}
	last := -1
	for key, more := c.next(s); more; key, more = c.next(s) {
		inner := s.items
		if s.fields != nil {
			if last = s.fieldFor(key, last); last < 0 {
				return key
			}
			inner = s.fields[last].shape
		}
		if key := inner.firstUnknown(c); key != nil {
			return key
		}
	}
	return nil
}

func (s *shape) merge(stored, updated []byte) ([]byte, error) {
	before, wasThere := s.split(stored)
	after, isThere := s.split(updated)
	if !wasThere || !isThere {
		return updated, nil
	}
	var err error
	if s.isList {
		err = s.items.mergeItems(before, after)
	} else {
		after, err = s.mergeMembers(before, after)
	}
	return s.join(after), err
}

// mergeMembers keeps an unknown field in its place, which is given by the fields and map keys that lead to it.
func (s *shape) mergeMembers(before, after []member) (_ []member, err error) {
	places := make(map[string]int, len(after))
	for i, m := range after {
		places[unquote(m.key)] = i
	}
	for _, m := range before {
		f, known := field{name: unquote(m.key), shape: s.items}, s.fields == nil
		if i := s.fieldFor(m.key, -1); i >= 0 {
			f, known = s.fields[i], true
		}
		i, written := places[f.name]
		switch {
		case written:
			after[i].value, err = f.shape.merge(m.value, after[i].value)
		case !known:
			after = append(after, m)
		case f.isStruct && f.shape.firstUnknown(&cursor{data: m.value}) != nil: // omitzero has left it out
			m.value, err = f.shape.merge(m.value, []byte("{}"))
			after = append(after, m)
		}
		if err != nil {
			return nil, err
		}
	}
	return after, nil
}

// mergeItems recognizes the items of a list by their known fields, since they may have moved. One that
// it cannot find was removed, unless there are new ones or equal ones, of which it might be any.
func (s *shape) mergeItems(before, after []member) (err error) {
	texts, waiting, differ := make([]string, len(before)), map[string][]int{}, map[string]bool{}
	for i, m := range before {
		if texts[i], err = s.knownPart(m.value); err != nil {
			return err
		}
		waiting[texts[i]] = append(waiting[texts[i]], i)
		if first := before[waiting[texts[i]][0]]; !bytes.Equal(m.value, first.value) {
			differ[texts[i]] = true
		}
	}
	hasNew, stays := false, map[string]bool{}
	for i, m := range after {
		text := string(m.value)
		if len(waiting[text]) == 0 {
			hasNew = true
			continue
		}
		if after[i].value, err = s.merge(before[waiting[text][0]].value, m.value); err != nil {
			return err
		}
		waiting[text], stays[text] = waiting[text][1:], true
	}
	for i, m := range before {
		missing := waiting[texts[i]]
		inDoubt := len(missing) > 0 && (hasNew || stays[texts[i]] && differ[texts[i]])
		if !inDoubt {
			continue
		}
		if key := s.firstUnknown(&cursor{data: m.value}); key != nil {
			return fmt.Errorf("an item of a list has changed, and would lose the stored field %.100s, which %s lacks: %s", key, s.goType, Advice)
		}
	}
	return nil
}

// Advice ends the error for an unknown field that cannot be kept.
const Advice = "run the version of the program that has the field, or declare it as a codec.Removed"

// knownPart returns what is written for a value that has not changed since it was decoded.
func (s *shape) knownPart(stored []byte) (string, error) {
	if string(stored) == "null" {
		return "null", nil
	}
	v := reflect.New(s.goType).Interface()
	if err := decodeWithNumbers(stored, v); err != nil {
		return "", err
	}
	data, err := json.Marshal(v)
	return string(data), err
}
