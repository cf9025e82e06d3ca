package optimizer

// WithoutRewrites calls f with only the planner, and the passes that a plan needs in order to run.
func WithoutRewrites(f func()) {
	allRules, allPasses := rules, passes
	defer func() { rules, passes = allRules, allPasses }()
	rules, passes = nil, passes[len(passes)-1:]
	f()
}
