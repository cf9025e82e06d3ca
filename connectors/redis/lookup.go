package redis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

type searcher struct {
	*texts
	*client
	asked   []int // the columns of Search's keys
	parts   []int // where those of the table's key are among them
	columns []int

	decoder connector.MessageDecoder // nil without a format
	parsers []convert.ParseFunc      // by column; nil for strings and bytes
	stored  []*vector.Builder        // by column
	found   []int32                  // by stored row, the index of its key
	names   []string                 // by index, the key in Redis
	out     *vector.BatchBuilder
	vectors []*vector.Vector
	cell    vector.Vector // one value, of any fixed width
}

func (s source) NewSearcher(task *connector.Task, keys, columns []int) (connector.Searcher, error) {
	l, err := s.layoutOf(s.schema)
	if err != nil {
		return nil, err
	}
	r := &searcher{texts: newTexts(l, s.keyPrefix), asked: keys, columns: columns, out: vector.NewBatchBuilder(task.Memory, s.schema.Select(columns))}
	r.cell = vector.Vector{Len: 1, Data: vector.Cast[byte](make([]uint64, 2))}
	for _, column := range l.key {
		if r.parts = append(r.parts, slices.Index(keys, column)); !slices.Contains(keys, column) {
			return nil, fmt.Errorf("a lookup in %s must equate its whole primary key: %s", s, strings.Join(s.primaryKey, ", "))
		}
	}
	for _, field := range s.schema {
		r.parsers, r.stored = append(r.parsers, convert.Parser(field.Type)), append(r.stored, vector.NewBuilder(task.Memory, field.Type))
	}
	if l.format != nil {
		all := make([]int, len(l.values))
		for i := range all {
			all[i] = i
		}
		if r.decoder, err = l.format.NewMessageDecoder(task, s.schema.Select(l.values), all); err != nil {
			return nil, err
		}
	}
	if r.client, err = s.open(task, "looking up"); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *searcher) Search(keys *vector.Batch) (*vector.Batch, []int32, error) {
	for _, builder := range r.stored {
		builder.Reset()
	}
	r.found, r.names, r.vectors = r.found[:0], r.names[:0], pick(r.vectors[:0], keys.Columns, r.parts)
	verb, commands := "HGETALL", make([][]any, keys.Len)
	if r.asStrings {
		verb = "GET"
	}
	for row := range commands {
		r.names = append(r.names, r.keyOf(r.vectors, row))
		commands[row] = []any{verb, r.names[row]}
	}
	answers, err := r.run(commands, false)
	if err != nil {
		return nil, nil, err
	}
	if r.decoder != nil {
		err = r.decode(answers)
	} else {
		err = r.parseAll(answers)
	}
	if err != nil {
		return nil, nil, err
	}
	for i, column := range r.key {
		r.stored[column].AppendRows(r.vectors[i], r.found)
	}
	return r.matching(keys), r.found, nil
}

// matching returns the stored rows that also agree with what was asked beyond the table's key, and leaves their keys in found.
func (r *searcher) matching(keys *vector.Batch) *vector.Batch {
	rows := slices.Clone(vector.Sequence(len(r.found)))
	for i, column := range r.asked {
		if stored := r.stored[column].Vector(); !slices.Contains(r.parts, i) {
			rows = slices.DeleteFunc(rows, func(row int32) bool {
				return stored.Value(int(row)).Compare(keys.Columns[i].Value(int(r.found[row]))) != 0
			})
		}
	}
	for i, row := range rows {
		r.found[i] = r.found[row]
	}
	r.found, r.vectors = r.found[:len(rows)], r.vectors[:0]
	for _, column := range r.columns {
		r.vectors = append(r.vectors, r.stored[column].Vector())
	}
	if r.out.Reset(); len(rows) > 0 {
		r.out.AppendRows(&vector.Batch{Columns: r.vectors, Len: r.stored[0].Len()}, rows)
	}
	return r.out.Batch()
}

func (r *searcher) decode(answers []goredis.Cmder) error {
	var messages [][]byte
	var owners []int32
	for i, answer := range answers {
		if text, ok := answer.(*goredis.Cmd).Val().(string); ok {
			messages, owners = append(messages, []byte(text)), append(owners, int32(i))
		}
	}
	for len(messages) > 0 {
		decoded, err := r.decoder.Decode(messages, func(i int) string { return fmt.Sprintf("the Redis key %q", r.names[owners[i]]) })
		if err != nil {
			return err
		}
		if batch := decoded.Batch; batch != nil {
			for i, column := range r.values {
				r.stored[column].AppendRows(batch.Columns[i], batch.Selected())
			}
			for _, row := range batch.Selected() {
				r.found = append(r.found, owners[decoded.Messages[row]])
			}
		}
		messages, owners = messages[decoded.Taken:], owners[decoded.Taken:]
	}
	return nil
}

// parseAll takes answers that are a string, a hash's names and values in turn, or nothing.
func (r *searcher) parseAll(answers []goredis.Cmder) error {
	for i, answer := range answers {
		value := answer.(*goredis.Cmd).Val()
		fields, isHash := value.([]any)
		if value == nil || isHash && len(fields) == 0 {
			continue
		}
		for _, column := range r.values {
			field := r.schema[column]
			if isHash {
				value = fieldOf(fields, field.Name)
			}
			if err := r.appendValue(column, value); err != nil {
				return fmt.Errorf("%s: key %q does not hold a value of column %s %s: %w", r.backoff.What, r.names[i], field.Name, field.Type, err)
			}
		}
		r.found = append(r.found, int32(i))
	}
	return nil
}

func fieldOf(fields []any, name string) any {
	for i := 0; i+1 < len(fields); i += 2 {
		if text, _ := fields[i].(string); text == name {
			return fields[i+1]
		}
	}
	return nil
}

func (r *searcher) appendValue(column int, value any) error {
	builder, parse := r.stored[column], r.parsers[column]
	switch text, present := value.(string); {
	case !present && !r.schema[column].Nullable:
		return errors.New("the field is missing; declare the column as nullable")
	case !present:
		builder.AppendNull()
	case parse == nil:
		builder.AppendString(text)
	default:
		r.scratch = append(r.scratch[:0], text...)
		if err := parse(r.cell.Data, 0, r.scratch); err != nil {
			return fmt.Errorf("%.100q: %w", text, err)
		}
		r.cell.Type = builder.Type()
		builder.AppendRows(&r.cell, vector.Sequence(1))
	}
	return nil
}
