package json_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
)

// transcode reads and writes a text with the same options.
func transcode(text string, options ...json.Option) (string, error) {
	var job filestest.Job
	var out bytes.Buffer
	source := filesystem.FromReader(strings.NewReader(text), json.Format(options...))
	rows, err := job.Read(source)
	if err != nil {
		return "", err
	}
	schema, _ := source.Schema()
	err = job.Write(filesystem.ToWriter(&out, json.Format(options...)), schema, flowtest.Batch(schema, rows))
	return out.String(), err
}

func TestEachOptionTakesEffect(t *testing.T) {
	const exact = `{"id":9007199254740993,"xs":[9223372036854775807]}` + "\n"
	for _, c := range []struct {
		option   json.Option
		in, want string
	}{
		{json.Option{}, exact, exact},
		{json.DayFirst(), `{"a":"01/02/2024"}`, `{"a":"2024-02-01"}` + "\n"},
		{json.MonthFirst(), `{"a":"01/02/2024"}`, `{"a":"2024-01-02"}` + "\n"},
		{json.Encoding(charmap.Windows1251), "{\"a\":\"\xE4\xE0\"}", `{"a":"да"}` + "\n"},
		{json.OnBadRecord(connector.BadRecordPolicy{Action: connector.Skip}), "{\"a\":\n" + exact, exact},
		{json.Array(), `{"a":1}{"a":2}`, "[\n{\"a\":1},\n{\"a\":2}\n]\n"},
		{json.ISOTimestamps(), `{"a":"2024-03-10 02:00:00"}`, `{"a":"2024-03-10T02:00:00"}` + "\n"},
	} {
		got, err := transcode(c.in, c.option)
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}
	_, err := transcode(`{"a":1}{"a":1.5}`, json.SampleBytes(1))
	require.ErrorContains(t, err, "SampleBytes")
	_, err = transcode(`{"a":"`+strings.Repeat("x", 1<<20)+`"}`, json.MaxRecordBytes(100))
	require.ErrorContains(t, err, "MaxRecordBytes")
}
