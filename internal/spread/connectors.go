package spread

// Traits say how a sink may run on a cluster. The zero value suits any: all rows go to one writer on the leader.
type Traits struct {
	// Spreads is set if each worker may begin the sink, and write and commit its own subtasks' rows.
	Spreads bool
	// Returns is set if the rows go to the calling program, which runs on every worker.
	Returns bool
	// Undoes is set if a batch job that fails before its commit leaves nothing to be seen.
	Undoes bool
	// Volatile is set if what it has committed lives in the process, and so cannot move to another.
	// A batch source with it may differ between processes, if only in its order, so the leader reads all of its own.
	Volatile bool
}

// TraitsOf returns what a connector's method ClusterTraits does, if it has one.
func TraitsOf[Connector any](connector Connector) Traits {
	if described, ok := any(connector).(interface{ ClusterTraits() Traits }); ok {
		return described.ClusterTraits()
	}
	return Traits{}
}

// Listed is a split of a batch job that says where it comes from.
type Listed interface {
	// Origin returns a name that workers who see the same data agree on. A split that
	// shares a reader with an earlier one gives that one's index in the list, and any other -1.
	Origin() (name string, helps int)
}
