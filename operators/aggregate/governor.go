package aggregate

const (
	// minPatience is how many groups a combiner collects before it doubts that they will recur.
	minPatience = 1 << 18
	// maxPatience is also about the most groups for which a combiner pays:
	// beyond it, its cache misses cost more than the exchange that it saves.
	maxPatience = 1 << 22
	// restFactor is how many rows go past the table for each that went into it in vain.
	restFactor = 16
)

// governor decides when rows should go past a table that does not reduce them, and when to try it again.
type governor struct {
	patience int
	rest     int // rows that have yet to go past

	rows                 int // since the table was empty
	markRows, markGroups int // at its last doubling
}

func newGovernor(expectedGroups int64) governor {
	if expectedGroups > maxPatience {
		expectedGroups = 0
	}
	return governor{patience: max(minPatience, int(expectedGroups))}
}

// futile notes the table's size after a batch, and reports that it should give up before memory runs out.
//
// A young table finds few of its rows even when it will reduce well. If it
// holds a share s of all keys, it finds about that share of the rows; so its
// recent hits estimate the number of keys, and skew only raises them.
func (g *governor) futile(groups int) bool {
	if groups < 2*g.markGroups {
		return false
	}
	hitRate := 1 - float64(groups-g.markGroups)/float64(g.rows-g.markRows)
	g.markRows, g.markGroups = g.rows, groups
	if groups < g.patience || hitRate >= min(0.25, float64(groups)/maxPatience) {
		return false
	}
	// Keys that come round in a cycle show no hit until the table holds them all.
	g.patience = min(2*g.patience, maxPatience)
	g.rest = restFactor * g.rows
	return true
}

// full notes that the table must be emptied for lack of memory.
func (g *governor) full(groups int) {
	if 2*g.rows < 3*groups {
		g.rest = restFactor * g.rows
	}
}

// emptied notes that the table starts again.
func (g *governor) emptied() { g.rows, g.markRows, g.markGroups = 0, 0, 0 }
