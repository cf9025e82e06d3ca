package memory

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func createUnnamed(dir string) (*os.File, error) {
	path := filepath.Join(dir, "millrace-spill-"+rand.Text())
	wide, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	const notShared = 0
	handle, err := windows.CreateFile(wide, windows.GENERIC_READ|windows.GENERIC_WRITE, notShared, nil,
		windows.CREATE_NEW, windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if err != nil {
		return nil, err
	}
	// Without holes, which some file systems lack, compression saves no space.
	var returned uint32
	_ = windows.DeviceIoControl(handle, windows.FSCTL_SET_SPARSE, nil, 0, nil, 0, &returned, nil)
	return os.NewFile(uintptr(handle), path), nil
}

func willRead(*os.File, int64, int64) {}
