package jsonfn

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNumbersAreWrittenAsBigDecimalWritesThem(t *testing.T) {
	for number, want := range map[string]string{
		"0": "0", "-0.0": "0.0", "-12": "-12", "1.50": "1.50", "0.000001": "0.000001", "0.00000010": "1.0E-7",
		"12e1": "1.2E+2", "1.5e1": "15", "1.25E+1": "12.5", "0e3": "0E+3", "1e99999999999": "1e99999999999",
	} {
		assert.Equal(t, want, string(appendNumber(nil, []byte(number))))
	}
}

func FuzzDocumentsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"b":[1.5e3,-0,true,null],"a":"\u00e9\ud83d\ude00\n","b":{}}`, `[1,]`, `"\ud800"`, ` 1 `, `-`, `1.e1`, `{"":0}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var d document
		valid := d.parse([]byte(s)) && strings.Trim(string(d.rest), " \t\r\n") == ""
		if len(s) > maxDepth || !utf8.ValidString(s) {
			return
		}
		require.Equal(t, json.Valid([]byte(s)), valid)
		if json.Unmarshal([]byte(s), new(any)) == nil {
			var want, got any
			require.NoError(t, json.Unmarshal([]byte(s), &want))
			require.NoError(t, json.Unmarshal(d.appendJSON(nil, 0), &got))
			require.Equal(t, want, got)
		}
	})
}

func FuzzPathsSelectValidJSON(f *testing.F) {
	for _, seed := range []string{`lax $..a[0,1]['b','c']`, `$.a[?(@.b >= 1 && !($.c == 'x'))].b`, `a[-2:].length()`, `$.*[*]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		var s selector
		if at, _, _ := s.find([]byte(`{"a":[{"b":1,"c":[]},{"b":"\n"},null],"c":{"a":[2]}}`), []byte(path)); at != none {
			require.True(t, json.Valid(s.appendJSON(nil, at)))
		}
	})
}
