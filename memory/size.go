package memory

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

// ParseSize reads a positive size such as 256MiB, 1.5g or 4096. KiB, MiB, GiB
// and TiB, and their first letters, are powers of 1,024; KB, MB, GB and TB, of 1,000.
func ParseSize(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(lower, "bikmgt")
	unit, known := sizeUnits[lower[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if size := n * unit; known && err == nil && size >= 1 && size < math.MaxInt64 {
		return int64(size), nil
	}
	return 0, fmt.Errorf("%q is not a size; write one such as 256MiB or 2GiB", text)
}

// FormatSize writes a size in binary units, rounded up to a tenth.
func FormatSize(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	size := float64(bytes)
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return strconv.FormatFloat(math.Ceil(size*10)/10, 'f', -1, 64) + units[0]
}
