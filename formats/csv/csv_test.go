package csv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
)

func TestOptionsReachTheReaderAndTheWriter(t *testing.T) {
	skip := csv.OnBadRecord(connector.BadRecordPolicy{Action: connector.Skip})
	for _, c := range []struct {
		from, to   connector.Format
		text, want string
	}{
		{csv.Format(), csv.TSV(csv.CRLF()), "a,b\n1,x\n", "a\tb\r\n1\tx\r\n"},
		{csv.TSV(), csv.Format(), "a,b\tc\n1,x\ty\n", "\"a,b\",c\n\"1,x\",y\n"},
		{csv.TSV(), csv.Format(), "a;b\n1;x\n", "a,b\n1,x\n"},
		{csv.Format(csv.Header()), csv.Format(csv.NoHeader()), "1,2\n3,4\n", "3,4\n"},
		{csv.Format(csv.NoHeader(), csv.SkipLines(1)), csv.Format(), "a,b\nc,d\n", "f0,f1\nc,d\n"},
		{csv.Format(csv.Delimiter(':'), csv.Quote('\'')), csv.Format(), "a:b\n'x:y':1\n", "a,b\nx:y,1\n"},
		{csv.Format(csv.NoQuote(), csv.Comment('%')), csv.Format(), "a\n%b\n\"c\n", "a\n\"\"\"c\"\n"},
		{csv.Format(csv.Null("NA")), csv.Format(csv.Null(`\N`)), "a\n1\nNA\n", "a\n1\n\\N\n"},
		{csv.Format(csv.DayFirst(), csv.DecimalMark('.')), csv.Format(csv.DecimalMark(',')), "d;n\n1/2/2024;1.234\n", "d,n\n2024-02-01,\"1,234\"\n"},
		{csv.Format(csv.MonthFirst(), skip), csv.Format(), "d,n\n1/2/2024,1\nshort\n", "d,n\n2024-01-02,1\n"},
		{csv.Format(csv.Encoding(charmap.Windows1251)), csv.Format(csv.GuardFormulas()), "a\n=\xdf\n", "a\n'=Я\n"},
	} {
		source := filesystem.FromReader(strings.NewReader(c.text), c.from)
		schema, err := source.Schema()
		require.NoError(t, err)
		rows, err := new(filestest.Job).Read(source)
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, new(filestest.Job).Write(filesystem.ToWriter(&out, c.to), schema, flowtest.Batch(schema, rows)))
		require.Equal(t, c.want, out.String())
	}
}
