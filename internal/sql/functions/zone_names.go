package functions

import "time"

// LoadZone returns the time zone with a name such as Europe/Oslo or GMT+01:00.
func LoadZone(name string) (*time.Location, error) { return loadZone(name) }
