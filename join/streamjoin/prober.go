package streamjoin

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
)

// prober finds a matcher's candidates in the other side's bag, and stores their new matches there.
type prober struct {
	*matcher
	other *bag

	// What follows is of one round. A page is copied once, and a record is decoded when it is first a candidate.
	index   streamop.Index
	pages   []loadedPage
	records []loadedRecord
	copies  []byte
}

type loadedPage struct {
	row, id  int32
	number   int64
	data     []byte
	from, to int // in records
}

type loadedRecord struct {
	time int64
	at   int32 // in the page
	slot int32 // or -1
}

// span returns the first and last time of the stored rows that an incoming row may match.
type span func(row int32) (first, last int64)

// probe matches the listed rows of the batch that was begun, which have no NULL key. If within is nil, time plays no part.
func (p *prober) probe(rows []int32, within span) error {
	if len(rows) == 0 {
		return p.endRound(allRows)
	}
	ids, err := p.other.heads.Find(p.other.Namespace, p.incoming[:len(p.key)], rows, p.input.Len)
	if err != nil {
		return err
	}
	first, last := int64(flow.MinTime), int64(flow.MaxTime)
	for i, id := range ids {
		if id < 0 {
			continue
		}
		row := rows[i]
		if within != nil {
			first, last = within(row)
		}
		for pages := p.other.cursor(id); pages.advance(); {
			page, err := p.load(row, id, pages.page)
			if err != nil {
				return err
			}
			for at := page.from; at < page.to; at++ {
				if r := &p.records[at]; first <= r.time && r.time <= last {
					if r.slot < 0 {
						p.decode(page, r)
					}
					p.pair(row, r.slot)
				}
			}
			if p.full() || len(p.copies) >= p.ctx.BatchBytes {
				if err := p.endRound(row); err != nil {
					return err
				}
			}
		}
	}
	return p.endRound(allRows)
}

func (p *prober) owner(row, id int32) streamop.Owner {
	return streamop.Owner{Keys: p.incoming[:len(p.key)], Row: row, ID: id}
}

func (p *prober) load(row, id int32, number int64) (*loadedPage, error) {
	at, fresh := p.index.Number(uint64(number)<<32 | uint64(id))
	if !fresh {
		return &p.pages[at], nil
	}
	data, err := p.other.Read(p.owner(row, id), number)
	if err != nil {
		return nil, err
	}
	p.copies = append(p.copies, data...)
	page := loadedPage{row: row, id: id, number: number, data: p.copies[len(p.copies)-len(data):], from: len(p.records)}
	var r record
	for rest := page.data; len(rest) > 0; {
		start := int32(len(data) - len(rest))
		rest = p.other.read(&r, rest)
		p.records = append(p.records, loadedRecord{time: r.time, at: start, slot: -1})
	}
	page.to = len(p.records)
	p.pages = append(p.pages, page)
	return &p.pages[at], nil
}

func (p *prober) decode(page *loadedPage, loaded *loadedRecord) {
	var r record
	p.other.read(&r, page.data[loaded.at:])
	p.decoder.Borrow(r.payload)
	p.repeats = p.repeats || r.copies > 1
	loaded.slot, p.slots = int32(len(p.slots)), append(p.slots, slot{r.copies, r.matches, r.time})
}

func (p *prober) endRound(next int32) error {
	err := p.round(next)
	for i := 0; err == nil && p.other.hasMatches && i < len(p.pages); i++ {
		err = p.storeMatches(&p.pages[i])
	}
	p.index.Reset()
	p.pages, p.records, p.copies, p.slots = p.pages[:0], p.records[:0], p.copies[:0], p.slots[:0]
	return err
}

func (p *prober) storeMatches(page *loadedPage) error {
	var r record
	changed := false
	for _, loaded := range p.records[page.from:page.to] {
		if loaded.slot < 0 {
			continue
		}
		matches := p.slots[loaded.slot].matches
		// Without retractions, only the first match matters.
		if p.other.read(&r, page.data[loaded.at:]); matches != r.matches && (p.eager || r.matches == 0) {
			setMatches(page.data[loaded.at:], matches)
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return p.other.Write(p.owner(page.row, page.id), page.number, page.data)
}
