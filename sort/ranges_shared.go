package sort

// Sampled is a key of a sample, as workers exchange it.
type Sampled struct {
	Key    []byte
	Weight float64
}

// Export returns the samples. All samplers must have ended.
func (r *Ranges) Export() []Sampled {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Sampled, len(r.samples))
	for i, s := range r.samples {
		all[i] = Sampled{s.key, s.weight}
	}
	return all
}

// Import replaces the samples by those of all workers, who then pick the same ranges. No partitioner has been made.
func (r *Ranges) Import(all []Sampled) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = r.samples[:0]
	for _, s := range all {
		r.samples = append(r.samples, sample{s.Key, s.Weight})
	}
}
