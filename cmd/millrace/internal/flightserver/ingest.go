package flightserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

// ingest stores a client's rows on disk, and then makes them a temporary view, or inserts them into a table.
// Nothing changes unless all have come.
func (s *session) ingest(ctx context.Context, command flightsql.StatementIngest, in *incoming) (int64, error) {
	if _, _, err := s.target(command); err != nil {
		return 0, err
	}
	source, err := in.source(ctx)
	if err = cmp.Or(err, checkColumns(source.schema)); err != nil {
		return 0, err
	}
	p, release, err := s.uploads.newPart(s.all.config.SpillDir)
	if err != nil {
		return 0, err
	}
	defer release()
	rows, err := s.store(ctx, command.GetTable(), source, p)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return 0, s.explain(ctx, err, "")
	}
	name, connected, err := s.target(command) // other calls may have changed the catalog
	switch {
	case err != nil:
		return 0, err
	case connected:
		return s.insert(ctx, name, rows)
	}
	return rows.rows, s.publish(name, rows, command.GetTableDefinitionOptions().GetIfExists() == flightsql.TableDefinitionOptionsTableExistsOptionAppend)
}

// target checks a command against the catalog. A connected table is one that SQL has declared.
func (s *session) target(command flightsql.StatementIngest) (name tableName, connected bool, err error) {
	catalog, rules := catalogOf(s.env), command.GetTableDefinitionOptions()
	name = tableName{cmp.Or(command.GetSchema(), catalog.Current), command.GetTable()}
	entry, exists := findEntry(catalog, name)
	appends := rules.GetIfExists() == flightsql.TableDefinitionOptionsTableExistsOptionAppend
	switch {
	case len(command.GetTransactionId()) > 0:
		err = errTransactions
	case len(command.GetOptions()) > 0:
		err = fmt.Errorf("the option %q is not supported", slices.Min(slices.Collect(maps.Keys(command.GetOptions()))))
	case name.name == "":
		err = errors.New("the table needs a name")
	case cmp.Or(command.GetCatalog(), catalog.Name) != catalog.Name:
		err = status.Errorf(codes.NotFound, "there is no catalog %s; the only one is %s", command.GetCatalog(), catalog.Name)
	case !slices.Contains(catalog.Databases, name.database):
		err = status.Errorf(codes.NotFound, "there is no database %s", name.database)
	case !exists && rules.GetIfNotExist() == flightsql.TableDefinitionOptionsTableNotExistOptionFail:
		err = status.Errorf(codes.NotFound, "there is no table %s", name.name)
	case !exists:
	case !appends && rules.GetIfExists() != flightsql.TableDefinitionOptionsTableExistsOptionReplace:
		err = status.Errorf(codes.AlreadyExists, "%s already exists; replace it, or append to it", name.name)
	case !entry.Fixed && (entry.View || !appends):
		err = status.Errorf(codes.AlreadyExists, "%s was created by SQL; drop it first, or choose another name", name.name)
	}
	return name, exists && !entry.Fixed, err
}

func checkColumns(schema vector.Schema) error {
	if len(schema) == 0 {
		return errors.New("the table has no columns")
	}
	seen := map[string]bool{}
	for i, column := range schema {
		if column.Name == "" || seen[column.Name] {
			return fmt.Errorf("column %d is named %q; give each column a name of its own", i+1, column.Name)
		}
		seen[column.Name] = true
	}
	return nil
}

// store runs a job, so that the rows are checked, in the server's memory budget. It has a session of its own, which SET has not touched.
func (s *session) store(ctx context.Context, name string, source arrowSource, p *part) (upload, error) {
	env := s.newEnv()
	if err := s.createView(env, "upload", source); err != nil {
		return upload{}, err
	}
	var query *table.Result
	for result, err := range env.Script(ctx, set("pipeline.name", "upload-"+name)+set("parallelism.default", "1")+"SELECT * FROM upload") {
		if query = result; err != nil {
			return upload{}, err
		}
	}
	err := query.Write(ctx, p)
	return upload{query.Schema(), []*part{p}, query.RowsWritten()}, err
}

func set(key, value string) string {
	escape := strings.NewReplacer("'", "''").Replace
	return "SET '" + escape(key) + "' = '" + escape(value) + "';"
}

// insert matches columns by name.
func (s *session) insert(ctx context.Context, into tableName, rows upload) (written int64, err error) {
	view := tableName{into.database, "upload-" + rand.Text()}
	if err := s.publish(view, rows, false); err != nil {
		return 0, err
	}
	defer func() {
		_, _, dropped := s.run(context.WithoutCancel(ctx), script{text: "DROP TEMPORARY VIEW IF EXISTS " + view.String()}, nil)
		err = cmp.Or(err, dropped)
	}()
	columns := rows.schema.Names()
	for i, name := range columns {
		columns[i] = quote(name)
	}
	return s.update(ctx, script{text: fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s", into, strings.Join(columns, ", "), view)}, nil)
}
