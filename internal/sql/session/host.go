package session

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// Host is what the program that runs a session decides for it, and no statement can change.
type Host struct {
	Files *connector.Confinement
	// CheckpointDir is for the statements that write tables, while the settings name none.
	CheckpointDir string
}

// fileOption matches the options that name a file, of whatever connector or format.
var fileOption = regexp.MustCompile(`(?i)(^|[._-])(path|location|file|dir)$`)

func (h Host) checkOptions(options map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if options[key] == "" || !fileOption.MatchString(key) {
			continue
		}
		if err := h.Files.CheckRead(options[key]); err != nil {
			return fmt.Errorf("option '%s': %w", key, err)
		}
	}
	return nil
}

func (h Host) checkS3(settings map[string]string) error {
	o := connector.NewOptions(settings)
	if h.Files != nil {
		objects.RefuseHostSettings(o)
	}
	_, _, err := o.Check()
	return err
}

func (h Host) checkRecovery(r Recovery) error {
	if r.RestoreFrom != "" {
		if err := h.Files.CheckRead(r.RestoreFrom); err != nil {
			return err
		}
	}
	if r.Dir == "" {
		return nil
	}
	return h.Files.CheckWrite(r.Dir)
}
