package flightserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/monitor"
	"github.com/millrace/millrace/table"
)

var errTransactions = status.Error(codes.Unimplemented, "transactions are not supported; turn autocommit on")

// script is SQL whose syntax is right, and in which only the last statement may be a query.
type script struct {
	text       string
	statements int
	marks      int
	reads      bool // the last statement does
}

func (s *session) parse(ctx context.Context, text string, transaction []byte) (script, error) {
	switch {
	case len(transaction) > 0:
		return script{}, errTransactions
	case len(text) > maxScriptBytes:
		return script{}, fmt.Errorf("the SQL has %d bytes, and the limit is 1 MiB; upload data as a table", len(text))
	}
	statements, err := syntax.Parse(text)
	if err != nil {
		return script{}, s.explain(ctx, err, text)
	}
	parsed := script{text: text, statements: len(statements)}
	for i, statement := range statements {
		if parsed.reads {
			return script{}, fmt.Errorf("statement %d gives rows, which only the last may; send it by itself", i)
		}
		parsed.marks, parsed.reads = parsed.marks+statement.Params, statement.Reads()
	}
	if len(statements) == 0 {
		err = errors.New("the SQL has no statement")
	}
	return parsed, err
}

// report is the application metadata of a FlightInfo, and of the empty batch that may end a result.
type report struct {
	Written int64    `json:"written,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

func (r *report) add(notices []string) {
	for _, notice := range notices {
		r.Notices = append(r.Notices, monitor.Mask(notice))
	}
}

func (r *report) encode() []byte {
	text, _ := json.Marshal(r) // its types cannot fail
	return text
}

// run runs a script up to the rows of its last statement, and returns that one's result.
func (s *session) run(ctx context.Context, sql script, args []table.Argument) (last *table.Result, done report, err error) {
	defer s.uploads.prune(s.env)
	defer s.uploads.hold()()
	for result, err := range s.env.Script(ctx, sql.text, args...) {
		if err != nil {
			return nil, done, s.explain(ctx, err, sql.text)
		}
		last, done.Written = result, done.Written+result.RowsWritten()
		done.add(result.Notices())
	}
	return last, done, nil
}

// update runs a script to its end, and drops the rows of a query.
func (s *session) update(ctx context.Context, sql script, args []table.Argument) (written int64, err error) {
	defer s.uploads.hold()()
	last, done, err := s.run(ctx, sql, args)
	if err != nil {
		return 0, err
	}
	if last.Streaming() {
		return 0, errors.New("nobody would see the changes of this streaming query; run it as a query, not as an update")
	}
	for _, err := range last.Batches(ctx) {
		if err != nil {
			return 0, s.explain(ctx, err, sql.text)
		}
	}
	return done.Written, nil
}

// execute is run, with a ticket for the rows if there are any. Their job starts when the ticket is used.
func (s *session) execute(ctx context.Context, sql script, args []table.Argument, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	last, done, err := s.run(ctx, sql, args)
	if err != nil {
		return nil, err
	}
	info := &flight.FlightInfo{FlightDescriptor: descriptor, Schema: serialize(schemaOf(last)), TotalRecords: -1, TotalBytes: -1, AppMetadata: done.encode()}
	if last.Table() == nil {
		return info, nil
	}
	q := &query{handle: rand.Text(), script: sql.text, result: last}
	ticket, err := flightsql.CreateStatementQueryTicket([]byte(q.handle))
	if err != nil {
		return nil, err
	}
	s.offer(q)
	info.Endpoint = []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}}
	return info, nil
}

// describe returns the columns of a script's rows, and has no effect. With nil arguments, each is NULL.
func (s *session) describe(ctx context.Context, sql script, args []table.Argument) (*arrow.Schema, error) {
	switch {
	case !sql.reads:
		return arrow.NewSchema(nil, nil), nil
	case sql.statements > 1:
		return nil, errors.New("the columns of a script are known only when it runs; send its query by itself")
	case args == nil:
		args = slices.Repeat([]table.Argument{{}}, sql.marks)
	}
	last, _, err := s.run(ctx, sql, args)
	if err != nil {
		return nil, err
	}
	return schemaOf(last), nil
}

func serialize(schema *arrow.Schema) []byte {
	return flight.SerializeSchema(schema, memory.DefaultAllocator)
}

func schemaResult(schema *arrow.Schema, err error) (*flight.SchemaResult, error) {
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: serialize(schema)}, nil
}

func (*handlers) GetFlightInfoStatement(ctx context.Context, command flightsql.StatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	s := sessionOf(ctx)
	sql, err := s.parse(ctx, command.GetQuery(), command.GetTransactionId())
	if err != nil {
		return nil, err
	}
	return s.execute(ctx, sql, nil, descriptor)
}

func (*handlers) GetSchemaStatement(ctx context.Context, command flightsql.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	s := sessionOf(ctx)
	sql, err := s.parse(ctx, command.GetQuery(), command.GetTransactionId())
	if err != nil {
		return nil, err
	}
	return schemaResult(s.describe(ctx, sql, nil))
}
