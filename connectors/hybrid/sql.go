package hybrid

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/connector"
)

func init() { connector.Register("hybrid", connector.Driver{Source: sqlSource}) }

func sqlSource(table *connector.Table) (connector.Source, error) {
	names, set := table.Options.Lookup("sources")
	if !set {
		return nil, errors.New("the option 'sources' is missing; list a name for each part, such as 'history;live'")
	}
	var parts []connector.Source
	for name := range strings.SplitSeq(names, ";") {
		name = strings.TrimSpace(name)
		part, err := sqlPart(*table, name)
		if err != nil {
			return nil, fmt.Errorf("the part %s: %w", name, err)
		}
		parts = append(parts, part)
	}
	return Source(parts...), nil
}

func sqlPart(table connector.Table, name string) (connector.Source, error) {
	table.Options = table.Options.Under(name + ".")
	driverName, set := table.Options.Lookup("connector")
	if !set {
		return nil, fmt.Errorf("the option '%s.connector' is missing", name)
	}
	driver, err := connector.Lookup(driverName)
	switch {
	case err != nil:
		return nil, err
	case driver.Source == nil:
		return nil, fmt.Errorf("the connector '%s' cannot be read", driverName)
	}
	return driver.Source(&table)
}
