package plan

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

var module = strings.TrimSuffix(reflect.TypeFor[Node]().PkgPath(), "internal/plan")

// apis are how the names of the user APIs' functions start.
var apis = []string{"dataset.", "datastream.", "table.", "lib/cep.", "lib/graph.", "lib/ml.", "internal/"}

// Caller returns the function of a user API that is being called, and the user's file and line.
func Caller() (function, site string) {
	var callers [24]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		name, ours := strings.CutPrefix(frame.Function, module)
		if !ours || !slices.ContainsFunc(apis, func(api string) bool { return strings.HasPrefix(name, api) }) {
			return function, fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
		name = strings.ReplaceAll(name, "[...]", "")
		function = name[strings.LastIndexByte(name, '.')+1:]
	}
	return function, ""
}
