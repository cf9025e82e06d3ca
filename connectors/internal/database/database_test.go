package database

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

func decoderOf(t vector.Type) *Decoder {
	task := &connector.Task{BatchRows: 100, BatchBytes: 1 << 20}
	return NewDecoder(task, &Table{Namespace: "s", Name: "t"}, []Binding{{Field: vector.Field{Name: "c", Type: t, Nullable: true}}}, Hex)
}

func TestTextIsReadBackAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "NULL", `"`, `\`, ",", "{", "}", " ", "é"}
	for _, element := range []vector.Type{vector.String.Type(), vector.Bytes.Type()} {
		list := vector.ListOf(element)
		for range 200 {
			value := vector.Value{Type: list, Valid: true}
			for range random.IntN(4) {
				text := pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
				value.Items = append(value.Items, vector.Value{Type: element, Valid: random.IntN(5) > 0, Text: text})
			}
			d := decoderOf(list)
			require.NoError(t, d.Append([][]byte{Text(list, Hex)(nil, value.Repeat(1), 0)}))
			require.Zero(t, value.Compare(d.Batch().Columns[0].Value(0)), "%v", value)
		}
	}
}

func TestABadValueNamesItsColumn(t *testing.T) {
	err := decoderOf(vector.Int16.Type()).Append([][]byte{[]byte("70000")})
	require.ErrorContains(t, err, `s.t, column c: "70000"`)
}

func FuzzArrays(f *testing.F) {
	for _, seed := range []string{`{}`, `{a,NULL,"b\"c"}`, `[0:1]={1,2}`, `{{1},{2}}`, `{"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if d := decoderOf(vector.ListOf(vector.String.Type())); d.Append([][]byte{text}) == nil {
			require.Equal(t, 1, d.Batch().Columns[0].Len)
		}
	})
}

func TestAddressesShowNoPassword(t *testing.T) {
	a, err := ParseURL("jdbc:postgresql://db:5433/shop?user=ann&password=s3cret&sslmode=require")
	require.NoError(t, err)
	assert.Equal(t, "postgresql://db:5433/shop", a.String())
	assert.Equal(t, "s3cret", a.Password)
	for _, bad := range []string{"jdbc:postgresql://ann:s3cret/x@db/shop", "jdbc:postgresql://ann:12/s3cret@db/shop", "jdbc:mysql://db/?password=%s3cret", "s3cret"} {
		_, err := ParseURL(bad)
		assert.ErrorIs(t, err, errURL, bad)
	}
}

func TestNamesMayBeQualifiedAndQuoted(t *testing.T) {
	for text, want := range map[string][2]string{
		"orders": {"", "orders"}, "sales.orders": {"sales", "orders"}, `"S.x"."a""b"`: {"S.x", `a"b`}, "`a.b`": {"", "a.b"}, `a"; b`: {"", `a"; b`},
	} {
		namespace, name := SplitName(text)
		assert.Equal(t, want, [2]string{namespace, name})
	}
}
