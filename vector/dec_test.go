package vector_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/vector"
)

func TestParseDecKeepsEveryDigit(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for text, want := range map[string]string{
		"-12.50": "-12.50", "+.5": "0.5", "007.": "7", "1.5E3": "1500", "15e-3": "0.015", "-" + nines: "-" + nines, "0." + nines: "0." + nines,
	} {
		d, err := vector.ParseDec(text)
		require.NoError(t, err)
		require.Equal(t, want, d.String())
		f, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err)
		require.Zero(t, f-d.Float64(), text)
	}
	for _, text := range []string{"", ".", "-", "-+1", "1.2.3", "1x1", "1e", " 1", "1e38", "1e-39", "1e99999", nines + "9"} {
		_, err := vector.ParseDec(text)
		require.Error(t, err, text)
	}
}
