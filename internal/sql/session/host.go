package session

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// Host is what the program that runs a session decides for it, and no statement can change.
type Host struct {
	Files *connector.Confinement
	// CheckpointDir is for the statements that write tables, while the settings name none.
	CheckpointDir string
	// Done is for a session that runs one script again after its process has ended. So many
	// statements had ended before, and those of them that are batch jobs do not write again.
	Done int
}

// Of returns the session of a *table.Env, for the command. Package table sets it.
var Of func(env any) *Session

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
	if r.RestoreFrom != "" && h.Files != nil {
		if err := h.checkStored(r.RestoreFrom, storedDepth); err != nil {
			return err
		}
	}
	if r.Dir == "" {
		return nil
	}
	return h.Files.CheckWrite(r.Dir)
}

// storedDepth is how far below a savepoint's folder its files are.
const storedDepth = 2

// checkStored checks a savepoint and its files, any of which may be a symlink.
func (h Host) checkStored(address string, depth int) error {
	if err := h.Files.CheckRead(address); err != nil || depth == 0 {
		return err
	}
	folder := address
	if rest, ok := strings.CutPrefix(address, "file:"); ok {
		folder = strings.TrimPrefix(rest, "//")
	}
	entries, _ := os.ReadDir(folder) // what is no local folder has no symlinks, or fails when it is restored
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			continue
		}
		if err := h.checkStored(folder+"/"+entry.Name(), depth-1); err != nil {
			return err
		}
	}
	return nil
}
