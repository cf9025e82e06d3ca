package vector

import "sync/atomic"

var lastDictID atomic.Uint64

// NewDictID returns a Vector.DictID that no other dictionary in the process has.
func NewDictID() uint64 { return lastDictID.Add(1) }
