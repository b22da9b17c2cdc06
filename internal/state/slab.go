package state

import "encoding/binary"

const (
	pageBytes = 16 << 10
	// An entry over a quarter of a page gets one of its own.
	largeBytes = pageBytes / 4
	alignment  = 4
	offsetBits = 12 // pageBytes / alignment

	headerBytes = 12
)

// An entry is a header, a key and its row as the store has it. The header is
// three numbers: the flags below its latest checkpoint, and the two lengths.
type entry []byte

const (
	live     = 1 << iota
	used     // read since its page was last recycled
	dirty    // changed since the last seal
	flagBits = iota
)

func entrySize(keyBytes, rowBytes int) int {
	return (headerBytes + keyBytes + rowBytes + alignment - 1) &^ (alignment - 1)
}

func (e entry) state() uint32         { return binary.LittleEndian.Uint32(e) }
func (e entry) setState(state uint32) { binary.LittleEndian.PutUint32(e, state) }
func (e entry) keyBytes() int         { return int(binary.LittleEndian.Uint32(e[4:])) }
func (e entry) rowBytes() int         { return int(binary.LittleEndian.Uint32(e[8:])) }
func (e entry) size() int             { return entrySize(e.keyBytes(), e.rowBytes()) }
func (e entry) key() []byte           { return e[headerBytes:][:e.keyBytes()] }
func (e entry) row() []byte           { return e[headerBytes+e.keyBytes():][:e.rowBytes()] }

func (e entry) setRow(row []byte) {
	binary.LittleEndian.PutUint32(e[8:], uint32(len(row)))
	copy(e.row(), row)
}

// A ref is a page's number and an offset in it. Zero is none.
type ref uint32

type page struct {
	data  []byte
	dirty []uint16 // offsets, in units of the alignment; some may have died since
}

// A slab holds entries in pages without pointers. A million small keys then take
// a few tens of megabytes, and cost the collector nothing.
type slab struct {
	pages   []page   // by number, from 1
	queue   []uint32 // the pages in use, oldest first
	free    []uint32
	filling uint32
	spare   []byte

	bytes, liveBytes int64
}

func (s *slab) at(r ref) entry {
	return s.pages[r>>offsetBits].data[r&(1<<offsetBits-1)*alignment:]
}

func (s *slab) add(state uint32, key, row []byte) ref {
	size, number := entrySize(len(key), len(row)), s.filling
	if size > largeBytes {
		number = s.addPage(make([]byte, 0, size))
	} else if number == 0 || len(s.pages[number].data)+size > pageBytes {
		if s.spare == nil {
			s.spare = make([]byte, 0, pageBytes)
		}
		number = s.addPage(s.spare)
		s.filling, s.spare = number, nil
	}
	p := &s.pages[number]
	r := ref(number<<offsetBits | uint32(len(p.data)/alignment))
	p.data = p.data[:len(p.data)+size]
	e := s.at(r)
	binary.LittleEndian.PutUint32(e[4:], uint32(len(key)))
	copy(e.key(), key)
	e.setRow(row)
	e.setState(0)
	s.setState(r, state)
	s.liveBytes += int64(size)
	return r
}

func (s *slab) addPage(data []byte) (number uint32) {
	if last := len(s.free) - 1; last >= 0 {
		number, s.free = s.free[last], s.free[:last]
	} else {
		number = uint32(max(len(s.pages), 1))
		s.pages = append(s.pages, make([]page, int(number)+1-len(s.pages))...)
	}
	s.pages[number].data, s.queue = data, append(s.queue, number)
	s.bytes += int64(cap(data))
	return number
}

func (s *slab) setState(r ref, state uint32) {
	e := s.at(r)
	if state&dirty != 0 && e.state()&dirty == 0 {
		p := &s.pages[r>>offsetBits]
		p.dirty = append(p.dirty, uint16(r&(1<<offsetBits-1)))
	}
	e.setState(state)
}

func (s *slab) remove(e entry) {
	e.setState(0)
	s.liveBytes -= int64(e.size())
}

// takeDirty visits the dirty entries, which then are not.
func (s *slab) takeDirty(visit func(entry)) {
	for _, number := range s.queue {
		p := &s.pages[number]
		for _, offset := range p.dirty {
			if e := entry(p.data[int(offset)*alignment:]); e.state()&dirty != 0 {
				e.setState(e.state() &^ dirty)
				visit(e)
			}
		}
		p.dirty = p.dirty[:0]
	}
}

// oldestIfLarge returns the entry of the oldest page, if it is live and has that to itself.
func (s *slab) oldestIfLarge() entry {
	if e := entry(s.pages[s.queue[0]].data); e.size() > largeBytes && e.state()&live != 0 {
		return e
	}
	return nil
}

// recycle frees the oldest page, after rescue has seen each of its live entries.
func (s *slab) recycle(rescue func(entry)) {
	number := s.queue[0]
	s.queue = s.queue[1:]
	if number == s.filling {
		s.filling = 0
	}
	data := s.pages[number].data
	for offset := 0; offset < len(data); offset += entry(data[offset:]).size() {
		if e := entry(data[offset:]); e.state()&live != 0 {
			rescue(e)
			s.remove(e)
		}
	}
	if cap(data) == pageBytes {
		s.spare = data[:0]
	}
	s.pages[number], s.free = page{}, append(s.free, number)
	s.bytes -= int64(cap(data))
}
