package s3

import (
	"time"

	"github.com/millrace/millrace/connector"
)

func init() { renewEvery = 250 * time.Millisecond }

// Freeze stops a locked storage from renewing its lease, as if its process were suspended.
func Freeze(locked connector.Storage) {
	l := locked.(*storage).lease.Load()
	l.stop()
	<-l.stopped
}
