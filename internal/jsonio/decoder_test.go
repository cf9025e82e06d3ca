package jsonio

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

func decoderOf(schema vector.Schema, multiline bool) *Decoder {
	config := DecoderConfig{Schema: schema, BatchRows: 2048, BatchBytes: 256 << 10, Multiline: multiline}
	for i := range schema {
		config.Columns = append(config.Columns, i)
	}
	return NewDecoder(nil, config)
}

// decode returns the sound rows of a text, and the first fault.
func decode(d *Decoder, text []byte) (rows []flowtest.Row, first error) {
	// Slack may hold anything, and nothing in it may be taken for input.
	d.Reset(append(slices.Clone(text), strings.Repeat(`"}]1`, textio.Slack/4)...)[: len(text) : len(text)+textio.Slack])
	for {
		batch, faults, err := d.Next()
		if errors.Is(err, io.EOF) {
			return rows, first
		} else if err != nil {
			return rows, err
		}
		if rows = append(rows, flowtest.Rows(batch)...); first == nil && len(faults) > 0 {
			first = faults[0].Err
		}
	}
}

func TestClassifyMarksQuotesBackslashesAndControls(t *testing.T) {
	check := func() {
		rng := rand.New(rand.NewPCG(1, 2))
		for round := range 400 {
			got := make([]uint64, 1+round%5)
			want, text := make(vector.Bitmap, len(got)), make([]byte, 64*len(got))
			for i := range text {
				if text[i] = byte(rng.IntN(128 + round%3/2*128)); text[i] < ' ' || text[i] == '"' || text[i] == '\\' {
					want.Set(i)
				}
			}
			require.Equal(t, slices.Max(text) < 128, classify(got, text))
			require.Equal(t, []uint64(want), got)
		}
	}
	check()
	defer simd.Portable()()
	check()
}

var textFields = vector.Schema{field("a", text), field("a_rather_long_key_name", text), field("é", text)}

// checkAgainstStandard holds the decoder to encoding/json on a text that is at most one object.
func checkAgainstStandard(t *testing.T, d *Decoder, data []byte) {
	rows, fault := decode(d, data)
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		// What JSON lacks and the decoder reads.
		lenient := len(rows) != 1 || bytes.ContainsAny(data, "NI\xEF") || bytes.TrimSpace(data)[0] == '[' || bytes.HasSuffix(bytes.TrimSpace(data), []byte("]"))
		require.True(t, fault != nil || lenient, "accepted %q", data)
		return
	}
	if members == nil || errors.Is(fault, errTooDeep) {
		return
	}
	require.NoError(t, fault, "%q", data)
	require.Len(t, rows, 1)
	for i, f := range textFields {
		if raw, ok := members[f.Name]; ok && utf8.Valid(data) {
			var compact bytes.Buffer
			require.NoError(t, json.Compact(&compact, raw))
			want := compact.String()
			if raw[0] == '"' {
				require.NoError(t, json.Unmarshal(raw, &want))
			} else if want == "null" {
				want = "NULL"
			}
			require.Equal(t, want, rows[0][i].String(), "%q", data)
		}
	}
}

var seeds = []string{
	`{"a":"plain","a_rather_long_key_name":1234567890123456789,"é":-0.5e+10,"x":[true,false,null,{"k":[]}]}`,
	`{ "a" : "\u00e9\ud83d\ude00\ud83d\n\\\"\/" ,` + "\n" + `"a_rather_long_key_nam":0, "\u00e9": {"b": [1, "c d"]}, "a": 12345678}`,
	`{"a":"` + strings.Repeat("long ", 30) + `\\","é":null}`,
}

func TestDamagedRecordsAreJudgedAsEncodingJSONDoes(t *testing.T) {
	const alphabet = "{}[]\",:\\ \n\t\x01-+.01eEtu"
	rng, d := rand.New(rand.NewPCG(3, 4)), decoderOf(textFields, true)
	for range 40_000 {
		data := []byte(seeds[rng.IntN(len(seeds))])
		for range rng.IntN(3) {
			at, c := rng.IntN(len(data)), alphabet[rng.IntN(len(alphabet))]
			data = slices.Replace(data, at, at+rng.IntN(2), []byte{c}[:rng.IntN(2)]...)
		}
		checkAgainstStandard(t, d, data[:len(data)-rng.IntN(8)/7*rng.IntN(len(data))])
	}
}

func FuzzDecoder(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d := decoderOf(textFields, true)
		_, _ = decode(d, []byte(seeds[0])) // to predict its keys
		checkAgainstStandard(t, d, data)
	})
}

// FuzzFile checks that a file reads alike however it is cut, and with the types inferred from all of it.
func FuzzFile(f *testing.F) {
	for _, seed := range layouts {
		f.Add(seed, uint8(3))
	}
	f.Add(seeds[0]+"\n"+`{"t":"2024-01-01 07:50:00.012","d":"2024-01-01","m":{"a":[1.5]}}`, uint8(9))
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		whole, err := read(source(Options{}, content))
		cut, cutErr := read(source(Options{splitBytes: int(size), chunkBytes: int(size)}, content))
		require.Equal(t, err == nil, cutErr == nil, "%v, %v", err, cutErr)
		if err == nil {
			require.Equal(t, whole, cut)
		} else {
			require.NotContains(t, err.Error(), "SampleBytes")
		}
	})
}

func TestTimestampsAreReadAsTheGeneralParserReadsThem(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, precision := range []uint8{0, 3, 6, 9} {
		d := decoderOf(vector.Schema{field("t", vector.Type{Kind: vector.Instant, Precision: precision})}, false)
		for range 5000 {
			stamp := time.Unix(rng.Int64N(2e10)-1e10, rng.Int64N(1e9)).UTC().AppendFormat(nil, "2006-01-02 15:04:05.000000000")
			stamp = append(stamp[:19+rng.IntN(11)], "Z"[:rng.IntN(2)]...)
			if rng.IntN(2) == 0 {
				stamp[1+rng.IntN(len(stamp)-2)] = "09:x"[rng.IntN(4)]
			}
			rows, fault := decode(d, fmt.Appendf(nil, `{"t":"%s"}`, stamp))
			want, err := convert.ParseTimestamp(stamp, int(precision))
			if require.Equal(t, err == nil, fault == nil, "%s", stamp); err == nil {
				require.Equal(t, vector.Widen(want), rows[0][0].Int, "%s", stamp)
			}
		}
	}
}

func TestKeysThatNeverRepeatTakeBoundedMemory(t *testing.T) {
	var data []byte
	for i := range 5000 {
		data = fmt.Appendf(data, `{"k%d":0,"id":%d}`+"\n", i, i)
	}
	d := decoderOf(idText, false)
	rows, fault := decode(d, data)
	require.NoError(t, fault)
	require.Equal(t, "4999|NULL", flowtest.Texts(rows)[4999])
	require.Less(t, len(d.root.members.byText), 500)
}

var bidSchema = vector.Schema{field("auction", bigint), field("bidder", bigint), field("price", bigint), field("channel", text),
	field("url", text), field("dateTime", vector.Timestamp.Type()), field("extra", text)}

func bids(n int) (data []byte) {
	rng := rand.New(rand.NewPCG(7, 8))
	for i := range n {
		data = fmt.Appendf(data, `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://www.example.com/%s","dateTime":"2024-01-01 07:50:00.%03d","extra":"%s"}`+"\n",
			100000+i, 1000+i, 100<<rng.IntN(20), []string{"Apple", "channel-1234"}[rng.IntN(2)], strings.Repeat("u", 34+22*rng.IntN(2)), i%1000, strings.Repeat("x", 54+rng.IntN(28)))
	}
	return slices.Grow(data, textio.Slack)
}

func drain(d *Decoder, data []byte) (rows int) {
	d.Reset(data)
	for batch, _, err := d.Next(); err == nil; batch, _, err = d.Next() {
		rows += batch.Rows()
	}
	return rows
}

func TestAWarmDecoderDoesNotAllocate(t *testing.T) {
	d, data := decoderOf(bidSchema, false), bids(100)
	require.Equal(t, 100, drain(d, data))
	require.Zero(t, testing.AllocsPerRun(5, func() { drain(d, data) }))
}

func BenchmarkDecodeBids(b *testing.B) {
	d, data := decoderOf(bidSchema, false), bids(2000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		drain(d, data)
	}
}
