package hybrid

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/connector"
)

// splitsOf returns a part's splits as a stage, with IDs that are apart from those of other parts.
func splitsOf(ctx context.Context, stage int, part connector.Source, scan connector.Scan) (staged []connector.Split, err error) {
	prefix, known := fmt.Sprintf("part %d: ", stage+1), scan.Known
	scan.Known = nil
	for id := range known {
		if own, ok := strings.CutPrefix(id, prefix); ok {
			if scan.Known == nil {
				scan.Known = map[string]bool{}
			}
			scan.Known[own] = true
		}
	}
	splits, err := part.Splits(ctx, scan)
	if err != nil {
		return nil, inPart(stage, err)
	}
	for _, inner := range splits {
		outer := split{Split: inner, stage: stage, unbounded: isUnbounded(part)}
		if own, ok := inner.(connector.Unbounded); ok {
			outer.unbounded = own.IsUnbounded()
		}
		if resumable, ok := inner.(connector.Resumable); ok {
			staged = append(staged, resumableSplit{outer, resumable, prefix})
		} else {
			staged = append(staged, outer)
		}
	}
	return staged, nil
}

type split struct {
	connector.Split
	stage     int
	unbounded bool
}

func (s split) Stage() int        { return s.stage }
func (s split) IsUnbounded() bool { return s.unbounded }

type resumableSplit struct {
	split
	connector.Resumable
	prefix string
}

func (s resumableSplit) ID() string { return s.prefix + s.Resumable.ID() }

func (s resumableSplit) Acknowledge(ctx context.Context, position []byte) error {
	if acknowledger, ok := s.Split.(connector.Acknowledger); ok {
		return acknowledger.Acknowledge(ctx, position)
	}
	return nil
}
