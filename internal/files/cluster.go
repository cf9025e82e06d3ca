package files

import (
	"fmt"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/spread"
)

// listedSplit is a spread.Listed.
type listedSplit struct {
	connector.Split
	of    *entry
	helps int
}

func (s listedSplit) Origin() (string, int) {
	return fmt.Sprintf("%s %d", s.of.name, s.of.info.Size()), s.helps
}

// listed puts a batch job's splits in order: those of each file, and then those that join a file's reading.
func listed(entries []entry, splits, joining [][]connector.Split) []connector.Split {
	var first, last []connector.Split
	for i := range entries {
		for _, split := range joining[i] {
			last = append(last, listedSplit{split, &entries[i], len(first)})
		}
		for _, split := range splits[i] {
			first = append(first, listedSplit{split, &entries[i], -1})
		}
	}
	return append(first, last...)
}

func (s *sink) ClusterTraits() spread.Traits { return spread.Traits{Undoes: s.Target() != ""} }

// ClusterTraits keeps on one worker a write that must know of all the others.
func (s *tableSink) ClusterTraits() spread.Traits {
	return spread.Traits{Spreads: !s.Overwrite && s.SuccessFile == "", Undoes: true}
}

// ClusterTraits is for the engine.
func (PartSink) ClusterTraits() spread.Traits { return spread.Traits{Spreads: true, Undoes: true} }
