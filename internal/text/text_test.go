package text

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var (
	asciiParts    = []string{"a", "Z", "the", "Quick", "_", "7", "internationalization", " ", " ", ", ", "\x00", "\r\n", "@[`{"}
	unicodeParts  = []string{"é", "É", "Ж", "ß", "漢", "٣", "𐐀", "—", "😀", "\u0301", "Ⓐ", "\ufffd", "\xff", "\xc3", "\xa9", "\xe6\xbc", "\xc0\x80", "\xed\xa0\x80"}
	resizingParts = []string{"İ", "\u212a", "Ⱥ", "ẞ", "ı", "ɐ"}
	alphabets     = [][]string{
		asciiParts,
		unicodeParts,
		append(unicodeParts[:len(unicodeParts):len(unicodeParts)], asciiParts...),
		append(append([]string{}, resizingParts...), append(unicodeParts, asciiParts...)...),
	}
)

func randomText(random *rand.Rand, parts []string, size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func column(rows ...string) *vector.Vector {
	b := vector.NewBuilder(nil, vector.String.Type())
	for _, row := range rows {
		b.AppendString(row)
	}
	return b.Vector()
}

func bothForms(t *testing.T, test func(*testing.T)) {
	t.Run("native", test)
	defer simd.Portable()()
	t.Run("portable", test)
}

func newAccount(t *testing.T) *memory.Account {
	account := memory.NewBudget(1<<30).NewAccount("tokenizer", memory.AnyNode)
	t.Cleanup(account.Close)
	return account
}

// checkWords holds the tokenizer's words, views and rows to strings.FieldsFunc.
func checkWords(t *testing.T, tokenizer *Tokenizer, v *vector.Vector, sel []int32, maxWords int) {
	t.Helper()
	var want []string
	var wantRows []int32
	visit := func(row int32) {
		if v.IsNull(int(row)) {
			return
		}
		for _, word := range strings.FieldsFunc(string(v.Bytes(int(row))), func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
		}) {
			if tokenizer.lower {
				word = strings.Map(unicode.ToLower, word)
			}
			want, wantRows = append(want, word), append(wantRows, row)
		}
	}
	for _, row := range sel {
		visit(row)
	}
	for row := 0; sel == nil && row < v.Len; row++ {
		visit(int32(row))
	}

	tokenizer.Reset(v, sel)
	seen := 0
	for words := tokenizer.Next(maxWords); words != nil; words = tokenizer.Next(maxWords) {
		views, rows := vector.Values[vector.View](words), tokenizer.Rows()
		if words.Len < 1 || words.Len > maxWords || len(rows) != words.Len || seen+words.Len > len(want) {
			t.Fatalf("%d words and %d rows after %d of %d", words.Len, len(rows), seen, len(want))
		}
		for i, view := range views {
			word := words.Bytes(i)
			if string(word) != want[seen] || rows[i] != wantRows[seen] || view != vector.MakeView(word, 0, int(view[1]>>32)) {
				t.Fatalf("word %d is %.40q of row %d, want %.40q of row %d", seen, word, rows[i], want[seen], wantRows[seen])
			}
			seen++
		}
	}
	require.Equal(t, len(want), seen)
	require.Nil(t, tokenizer.Next(maxWords))
	require.Empty(t, tokenizer.Rows())
}

func TestWordsEqualFieldsFuncInEveryEncoding(t *testing.T) {
	bothForms(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		tokenizers := []*Tokenizer{NewTokenizer(newAccount(t), true), NewTokenizer(nil, false)}
		for range 200 {
			shape := [][2]int{{6000, 5}, {800, 200}, {4, 3 * windowPage}, {3, 30}}[random.IntN(4)]
			rows, parts := make([]string, 1+random.IntN(shape[0])), alphabets[random.IntN(len(alphabets))]
			for i := range rows {
				rows[i] = randomText(random, parts, random.IntN(shape[1]))
			}
			v := column(rows...)
			switch random.IntN(4) {
			case 0:
				v.Encoding = vector.Constant
			case 1:
				indexes := make([]int32, v.Len)
				for i := range indexes {
					indexes[i] = int32(random.IntN(v.Len))
				}
				v = &vector.Vector{Type: v.Type, Encoding: vector.Dictionary, Len: v.Len, Data: vector.Cast[byte](indexes), Dict: v}
			}
			if random.IntN(3) == 0 {
				v.Valid = make(vector.Bitmap, (v.Len+63)/64)
				for i := range v.Valid {
					v.Valid[i] = random.Uint64()
				}
			}
			var sel []int32
			if random.IntN(3) == 0 {
				sel = []int32{}
				for row := random.IntN(3); row < v.Len; row += 1 + random.IntN(3) {
					sel = append(sel, int32(row))
				}
			}
			checkWords(t, tokenizers[random.IntN(2)], v, sel, []int{1, 7, 2048}[random.IntN(3)])
		}
	})
}

func TestEveryRuneIsClassifiedAndLowered(t *testing.T) {
	var text strings.Builder
	for r := range rune(unicode.MaxRune + 1) {
		text.WriteRune(r)
	}
	checkWords(t, NewTokenizer(nil, true), column(text.String()), nil, 2048)
	require.True(t, strings.ToLower(text.String()) == string(AppendLower(nil, []byte(text.String()))))
	require.True(t, strings.ToUpper(text.String()) == string(AppendUpper(nil, []byte(text.String()))))
}

func TestWindowsAreNeverCutInsideAWordOrRune(t *testing.T) {
	tokenizer := NewTokenizer(newAccount(t), true)
	const tricky = "𐐀Ⱥx😀漢\x80\x80\x80\x80É—İ "
	dense := strings.Repeat("a ", windowFill)
	for before := range len(tricky) + 1 {
		lead := dense[:windowFill-before]
		checkWords(t, tokenizer, column(lead+tricky+dense[:200]), nil, 2048)
		checkWords(t, tokenizer, column(lead, tricky+dense[:200], dense[:shortRow]), nil, 2048)
		checkWords(t, tokenizer, column(lead, dense[:shortRow-1], dense), nil, 2048)
	}
}

func TestHugeRowsNeedLittleMemory(t *testing.T) {
	for _, part := range []string{"word ", "漢—", "\x80"} {
		account := newAccount(t)
		checkWords(t, NewTokenizer(account, true), column(strings.Repeat(part, 2<<20/len(part))), nil, 2048)
		require.Less(t, account.Peak(), int64(512<<10))
	}
}

func TestHugeWordsStayWholeAndTheirMemoryIsReturned(t *testing.T) {
	for _, letter := range []string{"X", "É", "Ⱥ"} {
		account := newAccount(t)
		word := strings.Repeat(letter, 1<<20)
		checkWords(t, NewTokenizer(account, true), column("a", "b "+word+" c", word), nil, 2048)
		require.Less(t, account.Used(), int64(512<<10))
	}
}

func TestResetAbandonsTheEarlierInput(t *testing.T) {
	tokenizer := NewTokenizer(nil, true)
	require.Nil(t, tokenizer.Next(1))
	tokenizer.Reset(column(strings.Repeat("old ", windowPage)), nil)
	require.NotNil(t, tokenizer.Next(1))
	checkWords(t, tokenizer, column(strings.Repeat("new ", 100)), nil, 7)
	checkWords(t, tokenizer, column(), nil, 7)
}

func TestWarmTokenizerDoesNotAllocate(t *testing.T) {
	v := column(randomText(rand.New(rand.NewPCG(3, 4)), alphabets[3], 3*windowPage))
	tokenizer := NewTokenizer(nil, true)
	run := func() {
		for tokenizer.Reset(v, nil); tokenizer.Next(2048) != nil; {
			tokenizer.Rows()
		}
	}
	run()
	require.Zero(t, testing.AllocsPerRun(5, run))
}

func checkCases(t *testing.T, text string) {
	lower, upper := []byte("Kept"), []byte("Kept")
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == utf8.RuneError {
			lower, upper = append(lower, rest[:size]...), append(upper, rest[:size]...)
		} else {
			lower, upper = utf8.AppendRune(lower, unicode.ToLower(r)), utf8.AppendRune(upper, unicode.ToUpper(r))
		}
		rest = rest[size:]
	}
	require.Equal(t, lower, AppendLower([]byte("Kept"), []byte(text)))
	require.Equal(t, upper, AppendUpper([]byte("Kept"), []byte(text)))
}

func TestCaseChangesMapRunesAndKeepInvalidBytes(t *testing.T) {
	bothForms(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(5, 6))
		for i := range 2000 {
			checkCases(t, randomText(random, alphabets[i%len(alphabets)], random.IntN(200)))
		}
	})
}

func FuzzText(f *testing.F) {
	for i, parts := range alphabets {
		f.Add(strings.Join(parts, ""), uint8(9*i), i%2 == 1)
	}
	f.Fuzz(func(t *testing.T, text string, beforeCut uint8, lower bool) {
		checkCases(t, text)
		rows := append([]string{strings.Repeat(" ", windowFill-int(beforeCut)) + text}, strings.Split(text, "\n")...)
		checkWords(t, NewTokenizer(nil, lower), column(rows...), nil, 7)
	})
}

func BenchmarkTokenizer(b *testing.B) {
	latin := strings.Split(strings.Repeat("etaoinshrdlucmfwypT", 3), "")
	for _, script := range []struct {
		name    string
		letters []string
	}{
		{"ascii", latin},
		{"accented", append([]string{"é", "Ö"}, latin...)},
		{"cyrillic", strings.Split("оеаинтсрвлкмдпуяыьгзБ", "")},
	} {
		random := rand.New(rand.NewPCG(7, 8))
		lines := make([]string, 8192)
		words := 0
		for i := range lines {
			for range 6 + random.IntN(12) {
				lines[i] += randomText(random, script.letters, 1+random.IntN(4)+random.IntN(1+random.IntN(11))) + " "
				words++
			}
		}
		v, tokenizer := column(lines...), NewTokenizer(nil, true)
		run := func(b *testing.B) {
			for b.Loop() {
				tokenizer.Reset(v, nil)
				for more := true; more; {
					more = tokenizer.Next(2048) != nil
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(words), "ns/word")
		}
		b.Run(fmt.Sprint(script.name, "/native"), run)
		restore := simd.Portable()
		b.Run(fmt.Sprint(script.name, "/portable"), run)
		restore()
	}
}
