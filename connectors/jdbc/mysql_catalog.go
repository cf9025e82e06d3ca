package jdbc

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

const (
	mysqlTable   = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
	mysqlColumns = `SELECT table_schema, column_name, column_type, data_type, is_nullable, column_default IS NULL, extra,
numeric_precision, numeric_scale, datetime_precision, character_set_name, collation_name FROM information_schema.columns` + mysqlTable + " ORDER BY ordinal_position"
	mysqlUnique     = "SELECT index_name, index_name, column_name FROM information_schema.statistics" + mysqlTable + " AND non_unique = 0 ORDER BY index_name, seq_in_index"
	mysqlNoRollback = "SELECT engine FROM information_schema.tables" + mysqlTable + " AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO')"
)

func (c *mysqlConn) describe(ctx context.Context, namespace, name string) (*database.Table, error) {
	names := [][]byte{[]byte(namespace), []byte(name)}
	columns, err := fetch(ctx, c, &statement{sql: mysqlColumns, values: names})
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("the table %s does not exist, or the user has no right to it", strings.TrimPrefix(namespace+"."+name, "."))
	}
	t := &database.Table{Namespace: columns[0][0], Name: name}
	for _, row := range columns {
		extra := row[6]
		column := &database.Column{SQLType: row[2], Base: row[3], Generated: strings.Contains(extra, " GENERATED"), Charset: row[10], Collation: row[11]}
		column.Name, column.Nullable = row[1], row[4] == "YES"
		column.Required = !column.Nullable && row[5] == "1" && extra == "" && column.Base != "enum"
		switch kind := mysqlKind(column); kind {
		case vector.Decimal:
			column.Type, column.Rounded = database.DecimalType(int(database.Number(row[7])), int(database.Number(row[8])))
		case vector.Uint64: // SQL has no unsigned type
			column.Type = vector.DecimalOf(20, 0)
		case vector.Time, vector.Timestamp, vector.Instant:
			column.Type = vector.Type{Kind: kind, Precision: uint8(database.Number(row[9]))}
		default:
			column.Type = kind.Type()
		}
		t.Columns = append(t.Columns, column)
	}
	engines, err := fetch(ctx, c, &statement{sql: mysqlNoRollback, values: names})
	if err != nil {
		return nil, err
	}
	t.NoRollback = len(engines) > 0
	unique, err := fetch(ctx, c, &statement{sql: mysqlUnique, values: names})
	t.AddIndexes(unique, "PRIMARY")
	return t, err
}

// mysqlKinds has the kind of each type that is not a string, signed and then unsigned.
var mysqlKinds = map[string][2]vector.Kind{
	"tinyint": {vector.Int8, vector.Int16}, "smallint": {vector.Int16, vector.Int32}, "mediumint": {vector.Int32, vector.Int32},
	"int": {vector.Int32, vector.Int64}, "bigint": {vector.Int64, vector.Uint64}, "year": {vector.Int16}, "bit": {vector.Int64},
	"float": {vector.Float32, vector.Float32}, "double": {vector.Float64, vector.Float64}, "decimal": {vector.Decimal, vector.Decimal},
	"date": {vector.Date}, "time": {vector.Time}, "datetime": {vector.Timestamp}, "timestamp": {vector.Instant},
	"binary": {vector.Bytes}, "varbinary": {vector.Bytes}, "tinyblob": {vector.Bytes}, "blob": {vector.Bytes},
	"mediumblob": {vector.Bytes}, "longblob": {vector.Bytes}, "geometry": {vector.Bytes}, "point": {vector.Bytes},
	"linestring": {vector.Bytes}, "polygon": {vector.Bytes},
}

func mysqlKind(c *database.Column) vector.Kind {
	kinds, known := mysqlKinds[c.Base]
	switch {
	case !known:
		return vector.String
	case c.SQLType == "tinyint(1)" || c.SQLType == "bit(1)":
		return vector.Bool
	case strings.Contains(c.SQLType, "unsigned"):
		return kinds[1]
	}
	return kinds[0]
}
