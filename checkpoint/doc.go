// Package checkpoint keeps the state of streaming jobs: the backends of keyed state, the
// folders that hold checkpoints and savepoints, and the coordinator that takes them.
//
// The entry points take internal types: they serve the engine, and are not for outside use.
package checkpoint
