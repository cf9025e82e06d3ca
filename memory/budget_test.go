package memory

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// takeAll allocates elastic memory until it is refused, and returns what the account then holds.
func takeAll(a *Account) int64 {
	for {
		if _, ok := a.TryAlloc(64 * kib); !ok {
			return a.Used()
		}
	}
}

func TestElasticMemoryLeavesRoomForWorkingMemory(t *testing.T) {
	require.EqualValues(t, 14*mib, takeAll(openAccount(t, NewBudget(16*mib), "table")))

	b := NewBudget(16 * mib)
	openAccount(t, b, "buffers").Alloc(4 * mib)
	require.EqualValues(t, 11*mib, takeAll(openAccount(t, b, "table")))
}

func TestAnEarlySpillerCannotStarveALateOne(t *testing.T) {
	b := NewBudget(16 * mib)
	early, late := openAccount(t, b, "early"), openAccount(t, b, "late")
	early.ClaimShare()
	early.ClaimShare()
	late.ClaimShare()
	const pool = 14 * mib
	require.EqualValues(t, pool*3/4, takeAll(early))
	require.EqualValues(t, pool/4, takeAll(late))
	late.Close()
	require.EqualValues(t, pool, takeAll(early), "a share ends with its account")
}

func TestAnAccountWithNoShareLeavesTheSharesAlone(t *testing.T) {
	b := NewBudget(16 * mib)
	spiller := openAccount(t, b, "spiller")
	spiller.ClaimShare()
	require.EqualValues(t, 7*mib, takeAll(openAccount(t, b, "cache")))
	require.EqualValues(t, 7*mib, takeAll(spiller))
}

func TestOverdrawingPressesAndOnlyWorkingMemoryFails(t *testing.T) {
	b := NewBudget(4 * mib)
	table, reader := openAccount(t, b, "table"), openAccount(t, b, "reader")
	takeAll(table)
	require.False(t, table.Pressed())
	reader.Alloc(mib)
	require.True(t, table.Pressed())
	require.NoError(t, b.Check())
	require.NoError(t, reader.Require(3*mib))
	require.ErrorIs(t, reader.Require(3*mib+1), ErrBudget)

	line := reader.Alloc(4 * mib)
	require.EqualError(t, b.Check(),
		"memory budget too small: it is 4MiB, and the job needs at least 5MiB, of which reader holds 5MiB; raise the budget, or lower the parallelism or the batch size")
	reader.Free(line)
	table.Close()
	require.NoError(t, b.Check())
	require.False(t, reader.Pressed())
}

func TestSizesReadAndPrint(t *testing.T) {
	for text, want := range map[string]int64{"4096": 4096, "256MiB": 256 * mib, " 1.5 g ": 3 << 29, "2KB": 2000, "1t": 1 << 40, "7B": 7} {
		got, err := ParseSize(text)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "MiB", "0", "-1g", "0.5", "1x", "1mm", "NaN", "Inf", "9999999TiB"} {
		_, err := ParseSize(text)
		require.ErrorContains(t, err, "is not a size", text)
	}
	for size, want := range map[int64]string{0: "0B", 1023: "1023B", 1025: "1.1KiB", 256 * mib: "256MiB", 1 << 50: "1024TiB"} {
		require.Equal(t, want, FormatSize(size))
	}
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); err == nil {
			require.Positive(t, size)
		}
	})
}
