// Package moments keeps running variances and covariances. It sums deviations
// from the mean, so a large mean costs no precision.
package moments

import "math"

// Single describes some values. The zero Single has none.
type Single struct{ N, Mean, Squares float64 }

// Add adds a value.
func (s *Single) Add(x float64) {
	s.N++
	d := x - s.Mean
	s.Mean += d * (1 / s.N)
	s.Squares += d * (x - s.Mean)
}

// Pairs describes some pairs of values. It starts with the Single of the first ones.
type Pairs struct {
	X                         Single
	MeanY, SquaresY, Products float64
}

// Add adds a pair.
func (p *Pairs) Add(x, y float64) {
	p.X.N++
	dx, dy, share := x-p.X.Mean, y-p.MeanY, 1/p.X.N
	p.X.Mean += dx * share
	p.MeanY += dy * share
	p.X.Squares += dx * (x - p.X.Mean)
	p.SquaresY += dy * (y - p.MeanY)
	p.Products += dx * (y - p.MeanY)
}

// Merge returns the pairs of both.
func Merge(a, b Pairs) Pairs {
	if a.X.N == 0 {
		return b
	}
	if b.X.N == 0 {
		return a
	}
	n, dx, dy := a.X.N+b.X.N, b.X.Mean-a.X.Mean, b.MeanY-a.MeanY
	share := b.X.N / n
	weight := a.X.N * share
	return Pairs{
		X:        Single{n, a.X.Mean + dx*share, a.X.Squares + b.X.Squares + dx*dx*weight},
		MeanY:    a.MeanY + dy*share,
		SquaresY: a.SquaresY + b.SquaresY + dy*dy*weight,
		Products: a.Products + b.Products + dx*dy*weight,
	}
}

// Statistic is a function of the moments of Args columns.
type Statistic struct {
	Args int
	// Of returns false if there are too few values.
	Of func(p Pairs) (float64, bool)
}

// Statistics has each statistic under its name in SQL.
var Statistics = map[string]Statistic{
	"var_pop":     {1, func(p Pairs) (float64, bool) { return p.X.Squares / p.X.N, p.X.N > 0 }},
	"var_samp":    {1, func(p Pairs) (float64, bool) { return p.X.Squares / (p.X.N - 1), p.X.N > 1 }},
	"stddev_pop":  {1, func(p Pairs) (float64, bool) { return math.Sqrt(p.X.Squares / p.X.N), p.X.N > 0 }},
	"stddev_samp": {1, func(p Pairs) (float64, bool) { return math.Sqrt(p.X.Squares / (p.X.N - 1)), p.X.N > 1 }},
	"covar_pop":   {2, func(p Pairs) (float64, bool) { return p.Products / p.X.N, p.X.N > 0 }},
	"covar_samp":  {2, func(p Pairs) (float64, bool) { return p.Products / (p.X.N - 1), p.X.N > 1 }},
	"corr": {2, func(p Pairs) (float64, bool) {
		r := p.Products / (math.Sqrt(p.X.Squares) * math.Sqrt(p.SquaresY))
		return max(-1, min(r, 1)), p.X.Squares != 0 && p.SquaresY != 0
	}},
}
