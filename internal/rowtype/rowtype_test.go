package rowtype

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

type (
	label string
	stamp time.Time
	point struct {
		X    int16
		Name label
	}
	base struct {
		ID     uint64
		hidden int8
	}
	everything struct {
		base
		Flag    bool
		N       int
		F       float32
		Text    string `millrace:"text"`
		Raw     []byte
		Digest  [3]byte
		Pair    [2]*point
		List    []string
		Grid    [][]int32
		Counts  map[string][]int64
		ByPoint map[point]*float64
		Where   point
		Maybe   *point
		Nothing struct{}
		Nones   []struct{}
		Note    sql.NullString
		Rank    sql.Null[uint16]
		At      stamp
		Days    []*time.Time `millrace:",date"`
		Wall    sql.NullTime `millrace:",timestamp(3)"`
		Took    time.Duration
		Clock   time.Duration `millrace:",time"`
		Price   vector.Dec    `millrace:"price,decimal(9,2)"`
		Wide    *vector.Dec
		Skipped func() `millrace:"-"`
	}
	wordCount struct {
		Word  string
		Count int64
	}
)

func maybe[T any](rng *rand.Rand, value T) (zero T) {
	if rng.IntN(3) == 0 {
		return zero
	}
	return value
}

func randomRecord(rng *rand.Rand) everything {
	text := func() string {
		return strings.Repeat("abcdefghijklmnopq", 600)[rng.IntN(9):][:[]int{rng.IntN(14), rng.IntN(30), 9000}[rng.IntN(41)/20]]
	}
	day := time.Date(rng.IntN(9000)+2, 3, 4, 0, 0, 0, 0, time.UTC)
	p := point{int16(rng.Int()), label(text())}
	return everything{
		base: base{rng.Uint64(), int8(rng.Int())}, Flag: rng.IntN(2) == 0, N: rng.Int(), F: rng.Float32(),
		Text: text(), Raw: maybe(rng, []byte(text())), Digest: [3]byte{1, byte(rng.Int()), 3},
		Pair: [2]*point{maybe(rng, &p), maybe(rng, &p)}, List: maybe(rng, []string{text(), text()}[:rng.IntN(3)]),
		Grid:    maybe(rng, [][]int32{nil, {}, {rng.Int32(), 2}}),
		Counts:  maybe(rng, map[string][]int64{text(): {1, rng.Int64()}, "b": nil, "a": {}}),
		ByPoint: maybe(rng, map[point]*float64{p: nil, {}: new(rng.Float64())}),
		Where:   p, Maybe: maybe(rng, &p), Nones: make([]struct{}, rng.IntN(3)),
		Note: maybe(rng, sql.NullString{String: text(), Valid: true}), Rank: maybe(rng, sql.Null[uint16]{V: 7, Valid: true}),
		At: maybe(rng, stamp(time.Unix(0, int64(rng.Uint64())).UTC())), Days: []*time.Time{maybe(rng, &day)},
		Wall: maybe(rng, sql.NullTime{Time: day.Add(time.Millisecond), Valid: true}),
		Took: time.Duration(rng.Int64()), Clock: time.Duration(rng.Int64N(24 * 3600e9)),
		Price: vector.Dec{Unscaled: vector.Widen(rng.Int64N(1e6) - 5e5), Scale: 2},
		Wide:  maybe(rng, &vector.Dec{Unscaled: vector.Int128{Lo: rng.Uint64(), Hi: -5}, Scale: 18}),
	}
}

func mustType[T any](t testing.TB) *Type[T] {
	typ, err := Of[T]()
	require.NoError(t, err)
	return typ
}

func encodeRows[T any](t *testing.T, records ...T) ([]string, error) {
	b, err := mustType[T](t).NewEncoder(nil).Encode(records)
	if err != nil {
		return nil, err
	}
	var cells []string
	for _, row := range flowtest.Rows(b) {
		for _, cell := range row {
			cells = append(cells, cell.String())
		}
	}
	return cells, nil
}

func TestRecordsSurviveEveryEncodingAndAReusedDestination(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	typ := mustType[everything](t)
	records := make([]everything, 400)
	for i := range records {
		records[i] = randomRecord(rng)
	}
	encoder := typ.NewEncoder(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1).Memory)
	for _, size := range []int{1, 7, 2048} {
		batch, err := encoder.Encode(records)
		require.NoError(t, err)
		var kept, dst []everything
		decoder := typ.NewDecoder()
		for _, b := range flowtest.Batches(rng, typ.Schema(), flowtest.Rows(batch), size) {
			dst, err = decoder.Decode(dst[:0], b)
			require.NoError(t, err)
			kept = append(kept, dst...)
			for i := range dst {
				_, _ = append(dst[i].Raw, "spoil"...), append(dst[i].List, "spoil")
				dst[i].Skipped = func() {}
			}
			for _, v := range b.Columns {
				clear(v.Data)
				for _, buffer := range v.Buffers {
					clear(buffer)
				}
			}
		}
		require.Equal(t, records, kept)
	}
	for _, record := range records[:50] {
		value, err := ValueOf(record)
		require.NoError(t, err)
		back, err := As[everything](value)
		require.NoError(t, err)
		require.Equal(t, record, back)
		typ.Detach(&back)
		require.Equal(t, record, back)
	}
}

func TestSchemaFollowsFieldsAndTags(t *testing.T) {
	schema := mustType[everything](t).Schema()
	require.Equal(t, "ID UINT64, hidden INT8, Flag BOOL, N INT64, F FLOAT32, text STRING, Raw BYTES, Digest BYTES, "+
		"Pair LIST<STRUCT<X INT16, Name STRING>>, List LIST<STRING>, Grid LIST<LIST<INT32>>, Counts MAP<STRING, LIST<INT64>>, "+
		"ByPoint MAP<STRUCT<X INT16, Name STRING>, FLOAT64>, Where STRUCT<X INT16, Name STRING>, Maybe STRUCT<X INT16, Name STRING>, "+
		"Nothing STRUCT<>, Nones LIST<STRUCT<>>, Note STRING, Rank UINT16, At INSTANT(9), Days LIST<DATE>, Wall TIMESTAMP(3), "+
		"Took DURATION, Clock TIME(9), price DECIMAL(9,2), Wide DECIMAL(38,18)", schema.String())
	var nullable []string
	for _, f := range schema {
		if f.Nullable {
			nullable = append(nullable, f.Name)
		}
	}
	require.Equal(t, "Raw List Grid Counts ByPoint Maybe Nones Note Rank At Days Wall Wide", strings.Join(nullable, " "))
	require.False(t, mustType[time.Time](t).IsStruct())
	require.Equal(t, "value STRING", mustType[label](t).Schema().String())
}

func TestAJSONTagNamesAFieldThatOurTagDoesNot(t *testing.T) {
	type inner struct{ N int }
	mapping, err := Of[struct {
		Named   int       `json:"named_so,omitempty"`
		Ours    int       `json:"theirs" millrace:"ours_wins"`
		Day     time.Time `json:"when" millrace:",date"`
		Options int       `json:",omitempty"`
		Hidden  int       `json:"-"`
		Kept    int       `json:"-" millrace:"kept"`
		Dropped int       `json:"dropped" millrace:"-"`
		inner   `json:"nested"`
	}]()
	require.NoError(t, err)
	require.Equal(t, []string{"named_so", "ours_wins", "when", "Options", "kept", "nested"}, mapping.Schema().Names())
	require.Equal(t, vector.Date, mapping.Schema()[2].Type.Kind)
}

func TestStructWithNoFieldsKeepsItsRowCount(t *testing.T) {
	typ := mustType[struct{}](t)
	b, err := typ.NewEncoder(nil).Encode(make([]struct{}, 5))
	require.NoError(t, err)
	records, err := typ.NewDecoder().Decode(nil, b)
	require.NoError(t, err)
	require.Len(t, records, 5)
}

func TestViewsAreRightAtEveryLengthAndPageOffset(t *testing.T) {
	text := strings.Repeat("0123456789abcdefg", 600)
	encoder := mustType[string](t).NewEncoder(nil)
	for n := range vector.MaxInline + 1 {
		var words []string
		var want []vector.View
		for start := range len(text) - n + 1 {
			words, want = append(words, text[start:start+n]), append(want, vector.MakeView([]byte(text[start:start+n]), 0, 0))
		}
		b, err := encoder.Encode(words)
		require.NoError(t, err)
		require.Equal(t, want, vector.Values[vector.View](b.Columns[0]))
	}
}

func TestEncodeDoesNotAllocate(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	records := make([]everything, 50)
	for i := range records {
		records[i] = randomRecord(rng)
	}
	encoder := mustType[everything](t).NewEncoder(nil)
	encode := func() { _, _ = encoder.Encode(records) }
	encode()
	encode()
	require.Zero(t, testing.AllocsPerRun(10, encode))
}

func TestMapEntriesAreSortedByKey(t *testing.T) {
	cells, err := encodeRows(t, map[int]string{3: "c", -1: "a", 20: "d", 2: "b"})
	require.NoError(t, err)
	require.Equal(t, []string{"{-1=a, 2=b, 3=c, 20=d}"}, cells)
	_, err = encodeRows(t, map[time.Time]int{{}: 1})
	require.ErrorContains(t, err, "key cannot be the zero time")
}

func TestTimeTagsChooseWallClockOrInstant(t *testing.T) {
	type times struct {
		A time.Time
		B time.Time `millrace:",instant(2)"`
		C time.Time `millrace:",timestamp"`
		D time.Time `millrace:",date"`
		E time.Time `millrace:",time"`
	}
	at := time.Date(1960, 5, 6, 1, 2, 3, 123456789, time.FixedZone("", 2*3600))
	cells, err := encodeRows(t, times{at, at, at, at, at}, times{})
	require.NoError(t, err)
	require.Equal(t, []string{
		"1960-05-05 23:02:03.123456789", "1960-05-05 23:02:03.12", "1960-05-06 01:02:03.123456", "1960-05-06", "01:02:03.123456789",
		"NULL", "NULL", "NULL", "NULL", "NULL",
	}, cells)
	for _, year := range []int{1676, 2263, 9999} {
		_, err = encodeRows(t, times{A: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)})
		require.ErrorContains(t, err, "times.A: ")
		require.ErrorContains(t, err, `millrace:",instant(6)"`)
	}
}

func dec(t *testing.T, text string) vector.Dec {
	d, err := vector.ParseDec(text)
	require.NoError(t, err)
	return d
}

func TestDecimalsRoundHalfUpAndRefuseOverflow(t *testing.T) {
	type money struct {
		Price vector.Dec `millrace:",decimal(5,2)"`
	}
	for text, want := range map[string]string{
		"1.005": "1.01", "-1.005": "-1.01", "1.00499999999999999999999999999999": "1.00", "7": "7.00",
		"0.00000000000000000000000000000000000009": "0.00", "999.994": "999.99", "999.995": "", "-1e37": "",
	} {
		cells, err := encodeRows(t, money{dec(t, text)})
		if want == "" {
			require.ErrorContains(t, err, "overflows DECIMAL(5,2)")
		} else {
			require.Equal(t, []string{want}, cells, text)
		}
	}
	cells, err := encodeRows(t, money{vector.Dec{Unscaled: vector.Widen(1), Scale: math.MaxInt}}, money{vector.Dec{Scale: math.MinInt}})
	require.NoError(t, err)
	require.Equal(t, []string{"0.00", "0.00"}, cells)
	_, err = encodeRows(t, money{vector.Dec{Unscaled: vector.Widen(1), Scale: -1000}})
	require.ErrorContains(t, err, "1e1000 overflows")
}

func errorOf[T any]() error {
	_, err := Of[T]()
	return err
}

func TestUnsupportedTypesAndBadTagsNameTheField(t *testing.T) {
	type node struct{ Next []*node }
	type loop []loop
	type clash struct {
		base
		Key int `millrace:"ID"`
	}
	for want, err := range map[string]error{
		"node.Next[]: the type rowtype.node contains itself": errorOf[node](),
		"loop[]: the type rowtype.loop contains itself":      errorOf[loop](),
		"struct.A.C: no column can hold a chan int":          errorOf[struct{ A struct{ C chan int } }](),
		"struct.M[]: no column can hold the interface":       errorOf[struct{ M map[string]any }](),
		"struct of two floats":                               errorOf[complex64](),
		"[key]: a map's key cannot be NULL":                  errorOf[map[*int]int](),
		`clash.base.ID is also the column "ID"`:              errorOf[clash](),
		`struct.N[]: the tag option "date" needs a time.Time`: errorOf[struct {
			N []int `millrace:",date"`
		}](),
		`struct.T: bad tag option "timestamp(10)"`: errorOf[struct {
			T time.Time `millrace:",timestamp(10)"`
		}](),
		`struct.D: bad tag option "decimal(2,3)"`: errorOf[struct {
			D vector.Dec `millrace:",decimal(2,3)"`
		}](),
	} {
		require.ErrorContains(t, err, want)
	}
}

func TestValuesThatAFieldCannotHoldAreNamed(t *testing.T) {
	type loose struct {
		A *int64
		B []int8
	}
	type strict struct {
		A int64
		B [2]int8
	}
	for want, record := range map[string]loose{
		"strict.A: the type int64 cannot hold a NULL; make it a pointer, *int64": {nil, []int8{1, 2}},
		"strict.B: a value of length 1 does not fit [2]int8":                     {new(int64), []int8{1}},
	} {
		b, err := mustType[loose](t).NewEncoder(nil).Encode([]loose{record})
		require.NoError(t, err)
		_, err = mustType[strict](t).NewDecoder().Decode(nil, b)
		require.ErrorContains(t, err, want)
	}
}

func TestDetachCopiesAndHeapBytesCounts(t *testing.T) {
	type record struct {
		Name string
		Tags []string
		Next *point
	}
	typ := mustType[record](t)
	original := record{"abc", []string{"de", "f"}, &point{Name: "ghij"}}
	tag, kept := original.Tags[0], original
	typ.Detach(&kept)
	require.NotSame(t, unsafe.StringData(original.Name), unsafe.StringData(kept.Name))
	require.NotSame(t, unsafe.StringData(tag), unsafe.StringData(kept.Tags[0]))
	require.Same(t, unsafe.StringData(tag), unsafe.StringData(original.Tags[0]))
	require.NotSame(t, original.Next, kept.Next)
	require.Equal(t, 3+2*16+3+24+4, typ.HeapBytes(&kept))
}

func through[To, From any](t *testing.T, from From) string {
	value, err := ValueOf(from)
	require.NoError(t, err)
	to, err := As[To](value)
	if err != nil {
		return "refused"
	}
	return fmt.Sprint(to)
}

func TestAsConvertsOnlyWithoutLoss(t *testing.T) {
	far := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	for _, pair := range [][2]string{
		{"127", through[int8](t, uint64(127))}, {"refused", through[int8](t, 128)}, {"refused", through[uint](t, -1)},
		{"0.5", through[float32](t, 0.5)}, {"refused", through[float32](t, 0.1)}, {"refused", through[float64](t, 1<<53+1)},
		{"12", through[int](t, dec(t, "12.00"))}, {"refused", through[int](t, dec(t, "12.5"))}, {"3", through[int](t, 3.0)},
		{"1.250", through[vector.Dec](t, dec(t, "1.250"))}, {"7", through[vector.Dec, any](t, 7)},
		{far.String(), through[time.Time](t, far)}, {"refused", through[string](t, 1)}, {"refused", through[bool](t, 1)},
		{"<nil>", through[*int, any](t, nil)}, {"refused", through[int, any](t, nil)}, {"[1 2]", through[[]int8](t, [2]int{1, 2})},
		{"{3}", through[struct{ COUNT uint8 }](t, wordCount{"a", 3})}, {"refused", through[time.Duration](t, 5)},
	} {
		require.Equal(t, pair[0], pair[1])
	}
}

func BenchmarkWordCounts(b *testing.B) {
	rng, text := rand.New(rand.NewPCG(5, 6)), strings.Repeat("abcdefgh", 2000)
	records := make([]wordCount, 2048)
	for i := range records {
		records[i] = wordCount{text[6*i:][:1+rng.IntN(10)], 1}
	}
	typ := mustType[wordCount](b)
	encoder, decoder := typ.NewEncoder(nil), typ.NewDecoder()
	batch, _ := encoder.Encode(records)
	var dst []wordCount
	for name, convert := range map[string]func(){
		"encode": func() { _, _ = encoder.Encode(records) },
		"decode": func() { dst, _ = decoder.Decode(dst[:0], batch) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				convert()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/row")
		})
	}
}
