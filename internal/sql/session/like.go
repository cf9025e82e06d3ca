package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/sql/syntax"
)

const (
	including   = "INCLUDING"
	excluding   = "EXCLUDING"
	overwriting = "OVERWRITING"
)

// strategies says how LIKE merges each feature.
type strategies map[string]string

func (s *scope) defineLike(t *table, c *syntax.CreateTable) error {
	_, o, err := s.lookup(c.Like.Table)
	if err != nil {
		return err
	}
	switch {
	case o.table == nil:
		return s.errorf(c.Like, "LIKE needs a table, and %s is a view", c.Like.Table)
	case o.table.inferred != nil:
		return s.errorf(c.Like, "LIKE needs a table whose columns are declared, and those of %s are inferred", c.Like.Table)
	}
	how := strategies{}
	for _, option := range c.Like.Options {
		switch {
		case how[option.Feature] != "":
			return s.errorf(option, "%s has two LIKE options", option.Feature)
		case option.Strategy == overwriting && slices.Contains([]string{"ALL", "CONSTRAINTS", "PARTITIONS", "DISTRIBUTION"}, option.Feature):
			return s.errorf(option, "OVERWRITING does not apply to %s", option.Feature)
		}
		how[option.Feature] = option.Strategy
	}
	if err := s.define(t, c); err != nil {
		return err
	}
	return s.at(c.Like, how.merge(t, o.table))
}

func (how strategies) of(feature string) string {
	usual := including
	if feature == "OPTIONS" {
		usual = overwriting
	}
	return cmp.Or(how[feature], how["ALL"], usual)
}

// takes reports whether the new table gets the base's part of a feature, given which of the two have one.
func (how strategies) takes(feature, part string, own, base bool) (bool, error) {
	if own && base && how.of(feature) == including {
		return false, fmt.Errorf("both tables have %s; exclude or overwrite %s in the options of LIKE", part, feature)
	}
	return base && !own && how.of(feature) != excluding, nil
}

// merge adds to t what it takes from the base.
func (how strategies) merge(t, base *table) error {
	if take, err := how.takes("WATERMARKS", "a watermark", t.watermark != nil, base.watermark != nil); err != nil {
		return err
	} else if take {
		t.watermark = base.watermark
	}
	if take, err := how.takes("CONSTRAINTS", "a primary key", t.primaryKey != nil, base.primaryKey != nil); err != nil {
		return err
	} else if take {
		t.primaryKey = base.primaryKey
	}
	if take, err := how.takes("PARTITIONS", "partitions", t.partitionKeys != nil, base.partitionKeys != nil); err != nil {
		return err
	} else if take {
		t.partitionKeys = base.partitionKeys
	}
	for _, key := range slices.Sorted(maps.Keys(base.options)) {
		_, own := t.options[key]
		if take, err := how.takes("OPTIONS", "the option '"+key+"'", own, true); err != nil {
			return err
		} else if take {
			t.options[key] = base.options[key]
		}
	}
	return how.mergeColumns(t, base)
}

func (c column) feature() string {
	switch {
	case c.computed != nil:
		return "GENERATED"
	case c.metadata != "":
		return "METADATA"
	}
	return ""
}

func (how strategies) mergeColumns(t, base *table) error {
	merged := &table{columns: slices.DeleteFunc(slices.Clone(base.columns), func(c column) bool {
		return !c.isPhysical() && how.of(c.feature()) == excluding
	})}
	for _, own := range t.columns {
		switch i := merged.index(own.Name); {
		case i < 0:
			merged.columns = append(merged.columns, own)
		case own.isPhysical() || own.feature() != merged.columns[i].feature():
			return fmt.Errorf("both tables have a column %s", own.Name)
		default:
			if _, err := how.takes(own.feature(), "a column "+own.Name, true, true); err != nil {
				return err
			}
			merged.columns[i] = own
		}
	}
	t.columns = merged.columns
	return nil
}
