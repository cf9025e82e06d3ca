//go:build !linux

package main

import (
	"math"
	"os"
)

// peakMiB is measured on Linux alone.
func peakMiB(*os.ProcessState) float64 { return math.NaN() }
