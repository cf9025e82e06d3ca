// Package blackhole is the SQL connector that drops its rows, after all their
// columns have been computed. Import it for its effect:
//
//	import _ "github.com/millrace/millrace/connectors/blackhole"
package blackhole

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/direct"
)

func init() {
	connector.Register("blackhole", connector.Driver{Sink: func(*connector.Table) (connector.Sink, error) {
		return direct.Discard("blackhole"), nil
	}})
}
