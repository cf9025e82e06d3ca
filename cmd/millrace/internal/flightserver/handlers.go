package flightserver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// handlers answers Flight SQL's commands. What changes is in the session of each call's context.
type handlers struct {
	flightsql.BaseServer
	facts []uint32
}

func newHandlers(version string) (*handlers, error) {
	h := &handlers{BaseServer: flightsql.BaseServer{Alloc: memory.DefaultAllocator}}
	return h, errors.Join(
		state(h, map[flightsql.SqlInfo]string{
			flightsql.SqlInfoFlightSqlServerName: "Millrace", flightsql.SqlInfoFlightSqlServerVersion: version,
			flightsql.SqlInfoFlightSqlServerArrowVersion: arrow.PkgVersion,
			flightsql.SqlInfoIdentifierQuoteChar:         "`", flightsql.SqlInfoSearchStringEscape: `\`,
			flightsql.SqlInfoSchemaTerm: "database", flightsql.SqlInfoCatalogTerm: "catalog",
		}),
		state(h, map[flightsql.SqlInfo]bool{
			flightsql.SqlInfoFlightSqlServerReadOnly: false, flightsql.SqlInfoFlightSqlServerSql: true, flightsql.SqlInfoFlightSqlServerSubstrait: false,
			flightsql.SqlInfoFlightSqlServerCancel: true, flightsql.SqlInfoFlightSqlServerBulkIngestion: true,
			flightsql.SqlInfoFlightSqlServerIngestTransactionsSupported: false, flightsql.SqlInfoTransactionsSupported: false,
			flightsql.SqlInfoDDLCatalog: false, flightsql.SqlInfoDDLSchema: true, flightsql.SqlInfoDDLTable: true, flightsql.SqlInfoCatalogAtStart: true,
		}),
		state(h, map[flightsql.SqlInfo]int32{flightsql.SqlInfoFlightSqlServerTransaction: int32(flightsql.SqlTransactionNone)}),
		state(h, map[flightsql.SqlInfo]int64{flightsql.SqlInfoMaxStatementLen: maxScriptBytes}),
	)
}

func state[T string | bool | int32 | int64](h *handlers, facts map[flightsql.SqlInfo]T) (err error) {
	for id, value := range facts {
		h.facts, err = append(h.facts, uint32(id)), errors.Join(err, h.RegisterSqlInfo(id, value))
	}
	return err
}

// DoGetSqlInfo leaves out what the server does not state, where BaseServer would fail.
func (h *handlers) DoGetSqlInfo(ctx context.Context, command flightsql.GetSqlInfo) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	wanted := command.GetInfo()
	known := slices.DeleteFunc(slices.Sorted(slices.Values(h.facts)), func(id uint32) bool { return len(wanted) > 0 && !slices.Contains(wanted, id) })
	if len(known) == 0 {
		return newListing(schema_ref.SqlInfo).stream()
	}
	return h.BaseServer.DoGetSqlInfo(ctx, &pb.CommandGetSqlInfo{Info: known})
}

// These options are USE. The others are SET.
const catalogOption, databaseOption = "catalog", "schema"

func (*handlers) GetSessionOptions(ctx context.Context, _ *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	catalog := catalogOf(sessionOf(ctx).env)
	options, err := flight.NewSessionOptionValues(map[string]any{catalogOption: catalog.Name, databaseOption: catalog.Current})
	return &flight.GetSessionOptionsResult{SessionOptions: options}, err
}

// SetSessionOptions fails at the first bad option, since the protocol's own reply has no room for the reason.
func (*handlers) SetSessionOptions(ctx context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	s := sessionOf(ctx)
	for _, key := range slices.Sorted(maps.Keys(request.SessionOptions)) {
		text, err := optionStatement(key, request.SessionOptions[key])
		if err != nil {
			return nil, err
		}
		sql, err := s.parse(ctx, text, nil)
		if err == nil {
			_, err = s.update(ctx, sql, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return &flight.SetSessionOptionsResult{}, nil
}

func optionStatement(key string, option *flight.SessionOptionValue) (string, error) {
	var value string
	switch v := option.GetOptionValue().(type) {
	case *pb.SessionOptionValue_StringValue:
		value = v.StringValue
	case *pb.SessionOptionValue_BoolValue:
		value = strconv.FormatBool(v.BoolValue)
	case *pb.SessionOptionValue_Int64Value:
		value = strconv.FormatInt(v.Int64Value, 10)
	default:
		return "", errors.New("the option " + key + " needs a string, a boolean or an integer; RESET removes a setting")
	}
	switch key {
	case "":
		return "", errors.New("an option needs a name")
	case catalogOption:
		return "USE CATALOG " + quote(value), nil
	case databaseOption:
		return "USE " + quote(value), nil
	}
	return set(key, value), nil
}

func (*handlers) CloseSession(ctx context.Context, _ *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	s := sessionOf(ctx)
	s.all.close(s)
	setCookie(ctx, "")
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}
