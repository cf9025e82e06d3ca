package convert

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func power(n int) *big.Rat {
	r, _ := new(big.Rat).SetString("1e" + strconv.Itoa(n))
	return r
}

func scaled(a vector.Int128, digits int) *big.Rat {
	return new(big.Rat).Mul(new(big.Rat).SetInt(a.Big()), power(digits))
}

func rounded(r *big.Rat) *big.Int {
	n, _ := new(big.Int).SetString(r.FloatString(0), 10)
	return n
}

func TestWideArithmeticAgreesWithBigNumbers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	random := func() vector.Int128 {
		a := vector.Int128{Lo: rng.Uint64() >> rng.IntN(64)}
		switch rng.IntN(4) {
		case 0:
			a = vector.Int128{Lo: rng.Uint64(), Hi: rng.Int64() >> rng.IntN(63)}
		case 1:
			a = Pow10(rng.IntN(39)).Add(vector.Widen(rng.Int64N(3) - 1))
		}
		if rng.IntN(2) == 0 {
			return a.Neg()
		}
		return a
	}
	check := func(exact *big.Rat) func(vector.Int128, bool) {
		return func(got vector.Int128, ok bool) {
			want := rounded(exact)
			require.Equal(t, want.BitLen() < 128, ok, want)
			require.True(t, !ok || want.Cmp(got.Big()) == 0, "%s is not %s", got.Big(), want)
		}
	}
	for range 4000 {
		a, b, up, down := random(), random(), rng.IntN(39), -rng.IntN(45)
		check(scaled(a, up))(Rescale(a, up))
		check(scaled(a, down))(Rescale(a, down))
		check(new(big.Rat).Mul(scaled(a, 0), scaled(b, 0)))(Mul(a, b))
		check(new(big.Rat).Mul(scaled(a, down), scaled(b, 0)))(MulRescale(a, b, down))
		check(new(big.Rat).Add(scaled(a, up+down), scaled(b, down)))(AddRescale(a, up, b, 0, down))
		if b != (vector.Int128{}) {
			check(new(big.Rat).Quo(scaled(a, up), scaled(b, 0)))(Div(a, b, up))
			_, rest := QuoRem(a, b, up)
			require.Zero(t, new(big.Int).Rem(scaled(a, up).Num(), b.Big()).Cmp(rest.Big()))
		}
		require.Equal(t, a.Text(up), string(AppendDecimal(nil, a, up)))
		nearest, _ := scaled(a, -up).Float64()
		require.Equal(t, nearest, DecimalToFloat(a, up))
	}
}

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	check := func(days int32) {
		year, month, day := time.Unix(int64(days)*SecondsPerDay, 0).UTC().Date()
		if y, m, d := Civil(days); y != year || m != int(month) || d != day || Days(y, m, d) != days || d > DaysInMonth(y, m) {
			t.Fatalf("day %d is %d-%d-%d, not %d-%d-%d", days, year, month, day, y, m, d)
		}
	}
	for days := int32(-800_000); days < 200_000; days++ {
		check(days)
	}
	check(math.MinInt32)
	check(math.MaxInt32)
}

func reprint(t vector.Type, text string) (string, error) {
	b := vector.NewBuilder(nil, t)
	b.AppendValue(vector.Value{Valid: true})
	v := b.Vector()
	if err := Parser(t)(v.Data, 0, []byte(text)); err != nil {
		return "", err
	}
	return string(Appender(t)(nil, v, 0)), nil
}

func TestParsesAndPrints(t *testing.T) {
	const syntax, outOfRange = "invalid syntax", "out of range"
	for _, c := range []struct {
		typ   vector.Type
		pairs []string
	}{
		{vector.Bool.Type(), []string{"TRUE", "true", "n", "false", "truee", syntax, "", syntax}},
		{vector.Int8.Type(), []string{"-128", "-128", "128", outOfRange, "+007", "7", "-", syntax, "1 ", syntax}},
		{vector.Uint64.Type(), []string{"18446744073709551615", "18446744073709551615", "18446744073709551616", outOfRange, "-1", outOfRange, "-0", "0"}},
		{vector.Float64.Type(), []string{"20", "20.0", "18250000", "1.825E7", "1e-4", "1.0E-4", "-inf", "-Infinity", "NaN", "NaN", "0x1p2", syntax, ".", syntax}},
		{vector.DecimalOf(6, 2), []string{"-3.995", "-4.00", "1e3", "1000.00", ".005", "0.01", "9999.995", outOfRange, "1e-999999", "0.00", "1e999999", outOfRange, "1e", syntax}},
		{vector.Date.Type(), []string{"2024-3-5", "2024-03-05", "2023-02-29", syntax, "-0001-12-31", "-0001-12-31", "12345-01-01", "12345-01-01"}},
		{vector.Type{Kind: vector.Time, Precision: 3}, []string{"7:08", "07:08:00.000", "23:59:59.98765", "23:59:59.987", "24:00:00", syntax, "01:02:03.", syntax}},
		{vector.Type{Kind: vector.Instant, Precision: 1}, []string{"1969-12-31T23:59:59.99Z", "1969-12-31 23:59:59.9", "2024-01-01 00:00:00+0530", "2023-12-31 18:30:00.0", "2024-01-01", "2024-01-01 00:00:00.0"}},
		{vector.Type{Kind: vector.Timestamp, Precision: 9}, []string{"2300-01-01", outOfRange, "2000-01-01 00:00:00.000000001-01", "2000-01-01 01:00:00.000000001"}},
	} {
		for i := 0; i < len(c.pairs); i += 2 {
			got, err := reprint(c.typ, c.pairs[i])
			if err != nil {
				got = err.Error()
			}
			assert.Equal(t, c.pairs[i+1], got, "%q as %s", c.pairs[i], c.typ)
		}
	}
	assert.Equal(t, "00:00:01.5", string(AppendTime(nil, 1.5e9, Shortest)))
	assert.Equal(t, []float64{1.01, -1200, 0.1}, []float64{RoundFloat(1.005, 64, 2), RoundFloat(-1150, 64, -2), RoundFloat(0.1, 64, 50)})
}

func TestTextReadsBackWithoutAllocating(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, typ := range flowtest.Types() {
		parse, appendText := Parser(typ), Appender(typ)
		if parse == nil {
			continue
		}
		for range 50 {
			want := flowtest.RandomValue(rng, vector.Field{Type: typ}, 10000)
			from, to, text := want.Repeat(1), want.Repeat(1), make([]byte, 0, 64)
			var err error
			allocations := testing.AllocsPerRun(1, func() {
				clear(to.Data)
				err = parse(to.Data, 0, appendText(text, from, 0))
			})
			require.NoError(t, err, want)
			require.Zero(t, want.Compare(to.Value(0)), want)
			require.Zero(t, allocations, typ)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"-12.50", "9223372036854775808", "1.5e-3", "2024-02-29T01:02:03.456+01:00", "0.00000000000000000000125"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseInt[int64]([]byte(text))
		want, wantErr := strconv.ParseInt(text, 10, 64)
		require.True(t, (err == nil) == (wantErr == nil) && (err != nil || n == want))
		if x, err := ParseFloat64([]byte(text)); err == nil {
			want, _ := strconv.ParseFloat(text, 64)
			require.Equal(t, math.Float64bits(want), math.Float64bits(x))
		}
		if d, err := ParseDecimal([]byte(text), 38, 10); err == nil {
			if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(exponent) < 4 {
				exact, _ := new(big.Rat).SetString(text)
				require.Zero(t, rounded(exact.Mul(exact, power(10))).Cmp(d.Big()))
			}
		}
		if stamp, err := ParseTimestamp([]byte(text), 6); err == nil {
			again, err := ParseTimestamp(AppendTimestamp(nil, stamp, 1e6, 'T', Shortest), 6)
			require.NoError(t, err)
			require.Equal(t, stamp, again)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for text, typ := range map[string]vector.Type{
		"1234567": vector.Int64.Type(), "1234.567": vector.Float64.Type(), "12345.67": vector.DecimalOf(15, 2),
		"1996-03-13": vector.Date.Type(), "2024-03-05 07:08:09.987": vector.Timestamp.Type(),
	} {
		parse, data, input := Parser(typ), make([]byte, 16), []byte(text)
		b.Run(typ.Kind.String(), func(b *testing.B) {
			for b.Loop() {
				if err := parse(data, 0, input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
