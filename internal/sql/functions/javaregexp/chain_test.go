package javaregexp

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChainsMatchAsTheGeneralEngineDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, parts ...string) (text string) {
		for range random.IntN(most) + 1 {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	chains := 0
	for range 2000 {
		pattern := join(4, strings.Fields(`a ab = é [?&] ([^&]*) [^a]+ (\d+) \d{2} [ab]{1,3} [b]{2} [b1]{0,2} (a(b)) [^&] .* \w+? (?i:a) [a-é]+ (a|&=)`)...)
		p, err := Compile(pattern)
		require.NoError(t, err)
		if p.chain == nil {
			continue
		}
		chains++
		general := *p
		general.chain, general.literal = nil, nil
		for range 30 {
			s := []byte(join(12, "a", "b", "ab", "=", "&", "?", "1", "é", "\xff", "\n", "11111111111111111111"))
			want, got := general.First(s), p.First(s)
			require.Equal(t, want != nil, p.Occurs(s), "%s in %q", pattern, s)
			for ; want != nil; want, got = general.Next(s, want), p.Next(s, got) {
				require.Equal(t, want, got, "%s in %q", pattern, s)
			}
			require.Nil(t, got, "%s in %q", pattern, s)
		}
	}
	require.Greater(t, chains, 200)
}
