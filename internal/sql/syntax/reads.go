package syntax

// Reads reports that the statement gives rows and has no effect: a query, SHOW, DESCRIBE, a bare SET, or EXPLAIN without ANALYZE.
func (s Statement) Reads() bool {
	switch command := s.Command.(type) {
	case *Query, *Show, *Describe:
		return true
	case *Set:
		return command.Key == ""
	case *Explain:
		return !command.Analyze
	}
	return false
}
