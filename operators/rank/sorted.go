package rank

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/millrace/millrace/internal/streamop"
)

// sortedRows keeps each partition's rows in order, on pages, so that a change rewrites only one. An entry's tag counts its copies.
//
// Page 0 is first. The directory lists the others: an entry's tag is a page's number, and its key and row are the least
// that the page may hold. The partition's word is the last number given out, or 0 if there is no directory.
type sortedRows struct {
	keyed *streamop.Keyed
	pages *streamop.Pages

	owner           streamop.Owner
	parts, newParts []entry // the open partition's pages, with page 0
	bounds          []byte  // what parts refer to
	merged          []byte
	reshaped        bool
}

const (
	directoryPage = -1
	pageBytes     = 4096
)

// open makes a partition the one that the other methods work on.
func (s *sortedRows) open(owner streamop.Owner) error {
	s.owner, s.parts, s.bounds = owner, append(s.parts[:0], entry{}), s.bounds[:0]
	if s.keyed.Words(owner.ID)[0] == 0 {
		return nil
	}
	directory, err := s.pages.Read(owner, directoryPage)
	s.bounds = append(s.bounds, directory...)
	s.parts = parseEntries(s.parts, s.bounds)
	return err
}

func (s *sortedRows) read(part entry) ([]byte, error) { return s.pages.Read(s.owner, int64(part.tag)) }

// apply adds to each row's copies the tags of the sorted changes. Retractions of absent rows, which have expired, are ignored.
func (s *sortedRows) apply(changes []entry) error {
	s.newParts, s.reshaped = s.newParts[:0], false
	parts := s.parts
	for len(changes) > 0 {
		at := sort.Search(len(parts)-1, func(i int) bool { return compareEntries(parts[i+1], changes[0]) > 0 })
		count := 1
		for count < len(changes) && (at+1 == len(parts) || compareEntries(changes[count], parts[at+1]) < 0) {
			count++
		}
		page, err := s.read(parts[at])
		if err != nil {
			return err
		}
		s.merge(page, changes[:count])
		s.newParts = append(s.newParts, parts[:at]...)
		if err := s.write(parts[at]); err != nil {
			return err
		}
		parts, changes = parts[at+1:], changes[count:]
	}
	s.parts, s.newParts = append(s.newParts, parts...), s.parts
	if s.reshaped {
		s.merged = s.merged[:0]
		for i := 1; i < len(s.parts); i++ {
			s.merged = appendEntry(s.merged, &s.parts[i])
		}
		if err := s.pages.Write(s.owner, directoryPage, s.merged); err != nil {
			return err
		}
	}
	if len(s.parts) == 1 {
		if s.keyed.Words(s.owner.ID)[0] = 0; len(s.keyed.Table.Bytes(s.owner.ID)) == 0 {
			s.keyed.Table.Delete(s.owner.ID)
		}
	}
	return nil
}

func (s *sortedRows) merge(page []byte, changes []entry) {
	s.merged = s.merged[:0]
	for len(changes) > 0 {
		change := changes[0]
		for changes = changes[1:]; len(changes) > 0 && compareEntries(changes[0], change) == 0; changes = changes[1:] {
			change.tag += changes[0].tag
		}
		var stored entry
		kept, order := 0, -1
		for kept < len(page) {
			stored.read(page[kept:])
			if order = compareEntries(stored, change); order >= 0 {
				break
			}
			kept += stored.size()
		}
		s.merged, page = append(s.merged, page[:kept]...), page[kept:]
		if order == 0 {
			change.tag, page = change.tag+stored.tag, page[stored.size():]
		}
		if change.tag > 0 {
			s.merged = appendEntry(s.merged, &change)
		}
	}
	s.merged = append(s.merged, page...)
}

// write stores merged in place of a page, splitting it if it has grown, and lists what comes of it in newParts.
func (s *sortedRows) write(part entry) error {
	rest := s.merged
	for len(rest) > pageBytes {
		var last, next entry
		size := 0
		for size < pageBytes/2 {
			last.read(rest[size:])
			size += last.size()
		}
		if size == len(rest) {
			break
		}
		if err := s.pages.Write(s.owner, int64(part.tag), rest[:size]); err != nil {
			return err
		}
		rest, s.newParts, s.reshaped = rest[size:], append(s.newParts, part), true
		if next.read(rest); !bytes.Equal(last.key, next.key) {
			next.row = nil
		}
		next.tag = s.newPage()
		start := len(s.bounds)
		s.bounds = appendEntry(s.bounds, &next)
		part.read(s.bounds[start:])
	}
	if len(rest) > 0 || part.tag == 0 {
		s.newParts = append(s.newParts, part)
	} else {
		s.reshaped = true
	}
	return s.pages.Write(s.owner, int64(part.tag), rest)
}

// newPage returns the next number. They start again after 2^31 splits, so it then skips those in use.
func (s *sortedRows) newPage() int32 {
	for words := s.keyed.Words(s.owner.ID); ; {
		number := int32(words[0]%math.MaxInt32) + 1
		if words[0]++; words[0] <= math.MaxInt32 || !slices.ContainsFunc(s.parts, func(e entry) bool { return e.tag == number }) {
			return number
		}
	}
}

// clear deletes a partition.
func (s *sortedRows) clear(owner streamop.Owner) error {
	if err := s.open(owner); err != nil {
		return err
	}
	s.keyed.Table.Delete(owner.ID)
	if len(s.parts) == 1 {
		return nil
	}
	s.parts[0].tag = directoryPage
	for _, part := range s.parts {
		if err := s.pages.Write(owner, int64(part.tag), nil); err != nil {
			return err
		}
	}
	return nil
}
