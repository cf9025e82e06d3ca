package flightserver

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const tableType, viewType = "TABLE", "VIEW"

// listing is a small result that needs no job.
type listing struct{ *array.RecordBuilder }

func newListing(schema *arrow.Schema) listing {
	return listing{array.NewRecordBuilder(memory.DefaultAllocator, schema)}
}

// add appends to the first columns, which must be strings.
func (l listing) add(cells ...string) {
	for i, cell := range cells {
		l.Field(i).(*array.StringBuilder).Append(cell)
	}
}

func (l listing) stream() (*arrow.Schema, <-chan flight.StreamChunk, error) {
	chunks := make(chan flight.StreamChunk, 1)
	chunks <- flight.StreamChunk{Data: l.NewRecordBatch()}
	close(chunks)
	return l.Schema(), chunks, nil
}

// listingInfo has the command itself for a ticket.
func listingInfo(descriptor *flight.FlightDescriptor, schema *arrow.Schema) (*flight.FlightInfo, error) {
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, Schema: serialize(schema), TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: descriptor.Cmd}}},
	}, nil
}

// like compiles a filter in which % and _ are wildcards, unless a backslash leads them. Nil lets all pass.
func like(pattern *string) (*regexp.Regexp, error) {
	if pattern == nil {
		return regexp.Compile("")
	}
	wildcards := strings.NewReplacer(`\\\\`, `\\`, `\\%`, "%", `\\_`, "_", "%", ".*", "_", ".")
	return regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(*pattern)) + "$")
}

func allows(filter *string, name string) bool { return filter == nil || *filter == name }

func (*handlers) GetFlightInfoCatalogs(_ context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listingInfo(descriptor, schema_ref.Catalogs)
}

func (*handlers) DoGetCatalogs(ctx context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	l := newListing(schema_ref.Catalogs)
	l.add(catalogOf(sessionOf(ctx).env).Name)
	return l.stream()
}

func (*handlers) GetFlightInfoSchemas(_ context.Context, _ flightsql.GetDBSchemas, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listingInfo(descriptor, schema_ref.DBSchemas)
}

func (*handlers) DoGetDBSchemas(ctx context.Context, command flightsql.GetDBSchemas) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	databases, err := like(command.GetDBSchemaFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	l, catalog := newListing(schema_ref.DBSchemas), catalogOf(sessionOf(ctx).env)
	for _, database := range catalog.Databases {
		if allows(command.GetCatalog(), catalog.Name) && databases.MatchString(database) {
			l.add(catalog.Name, database)
		}
	}
	return l.stream()
}

func tablesSchema(command flightsql.GetTables) *arrow.Schema {
	if command.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (*handlers) GetFlightInfoTables(_ context.Context, command flightsql.GetTables, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listingInfo(descriptor, tablesSchema(command))
}

func (*handlers) DoGetTables(ctx context.Context, command flightsql.GetTables) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	databases, err := like(command.GetDBSchemaFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	names, err := like(command.GetTableNameFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	l, catalog, types := newListing(tablesSchema(command)), catalogOf(sessionOf(ctx).env), command.GetTableTypes()
	for _, entry := range catalog.Entries {
		kind := tableType
		if entry.View {
			kind = viewType
		}
		if !allows(command.GetCatalog(), catalog.Name) || !databases.MatchString(entry.Database) || !names.MatchString(entry.Name) ||
			len(types) > 0 && !slices.Contains(types, kind) {
			continue
		}
		if l.add(catalog.Name, entry.Database, entry.Name, kind); command.GetIncludeSchema() {
			l.Field(4).(*array.BinaryBuilder).Append(serialize(entry.Schema.Arrow(false)))
		}
	}
	return l.stream()
}

func (*handlers) GetFlightInfoTableTypes(_ context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listingInfo(descriptor, schema_ref.TableTypes)
}

func (*handlers) DoGetTableTypes(context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	l := newListing(schema_ref.TableTypes)
	l.add(tableType)
	l.add(viewType)
	return l.stream()
}

func (*handlers) GetFlightInfoPrimaryKeys(_ context.Context, _ flightsql.TableRef, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return listingInfo(descriptor, schema_ref.PrimaryKeys)
}

func (*handlers) DoGetPrimaryKeys(ctx context.Context, of flightsql.TableRef) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	l, catalog := newListing(schema_ref.PrimaryKeys), catalogOf(sessionOf(ctx).env)
	for _, entry := range catalog.Entries {
		if !allows(of.Catalog, catalog.Name) || !allows(of.DBSchema, entry.Database) || of.Table != entry.Name {
			continue
		}
		for i, column := range entry.PrimaryKey {
			l.add(catalog.Name, entry.Database, entry.Name, column)
			l.Field(4).(*array.Int32Builder).Append(int32(i + 1))
			l.Field(5).AppendNull()
		}
	}
	return l.stream()
}
