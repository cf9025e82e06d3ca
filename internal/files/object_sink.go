package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// emptyMarker keeps a folder with no rows in being.
const emptyMarker = "_EMPTY"

// objectOutput is one object that all subtasks append to.
type objectOutput struct {
	connector.Committer // of the stream
	target              target
	ctx                 context.Context
	store               objects.Store
	upload              objects.Upload
	pending             objects.Pending
}

func (s *sink) beginObject(ctx context.Context, write connector.Write) (connector.Committer, error) {
	store, err := objects.StoreAt(s.path, objects.Settings{})
	if err != nil {
		return nil, err
	}
	o := &objectOutput{target: target{name: s.path, overwrite: s.options.Overwrite}, ctx: ctx, store: store}
	if len(s.options.PartitionBy) > 0 {
		return s.beginObjectPartitions(ctx, write, &o.target)
	}
	if strings.HasSuffix(s.path, "/") || strings.Count(s.path, "/") < len("///") {
		return nil, cannotWrite(s.path, errors.New("it is a folder; give the path of a file"))
	}
	if err := store.CheckWritable(ctx, s.path); err != nil {
		return nil, cannotWrite(s.path, err)
	}
	if err := o.checkReplaceable(); err != nil {
		return nil, err
	}
	o.upload = store.Start(ctx, s.path)
	stream := *s
	stream.options.Writer = o.upload
	if o.Committer, err = stream.Begin(ctx, write); err != nil {
		return nil, errors.Join(err, o.upload.Abort())
	}
	return o, nil
}

func (o *objectOutput) checkReplaceable() error {
	if o.target.overwrite {
		return nil
	}
	switch _, err := o.store.Stat(o.ctx, o.target.name); {
	case err == nil:
		return o.target.explain(fs.ErrExist)
	case !errors.Is(err, fs.ErrNotExist):
		return o.target.explain(err)
	}
	return nil
}

func (o *objectOutput) Prepare() (err error) {
	if err = o.Committer.Prepare(); err != nil {
		return err
	}
	if o.pending, err = o.upload.Finish(); err != nil {
		return o.target.explain(err)
	}
	return o.checkReplaceable()
}

func (o *objectOutput) Commit() error {
	if err := o.store.Complete(context.WithoutCancel(o.ctx), o.pending, o.target.overwrite); err != nil {
		return errors.Join(o.target.explain(err), o.Abort())
	}
	return nil
}

func (o *objectOutput) Abort() error { return o.target.explain(o.upload.Abort()) }

// objectFolder adds part files when its job succeeds, and then removes those that they replace.
type objectFolder struct {
	*partOutput
	folder *objectParts
	// plan is given the folders that got files, each with a final slash, and returns the objects to remove and the empty ones to add.
	plan func(written []string) (old, markers []string, err error)

	old, markers []string
}

func beginObjectFolder(ctx context.Context, parts PartSink, write connector.Write) (*objectFolder, error) {
	committer, err := parts.Begin(ctx, connector.Write{Schema: write.Schema, Parallelism: write.Parallelism, Ordered: write.Ordered})
	if err != nil {
		return nil, err
	}
	out := committer.(*partOutput)
	return &objectFolder{partOutput: out, folder: out.store.(*objectParts)}, nil
}

// contents returns the objects below a folder that an overwrite removes. It keeps a mistyped path from costing a tree of other things.
func (o *objectFolder) contents(folder string, ours func(name string) bool) (addresses []string, err error) {
	listed, err := o.folder.store.List(o.ctx, o.folder.folder+folder, false)
	for _, object := range listed {
		first, _, nested := strings.Cut(strings.TrimPrefix(object.Address, o.folder.folder+folder), "/")
		switch partition := nested && strings.Contains(first, "="); {
		case strings.HasSuffix(object.Address, "/"), isHidden(first) && !partition:
		case partition, !nested && ours(first):
			addresses = append(addresses, object.Address)
		default:
			return nil, fmt.Errorf("it holds %s, which an overwrite does not replace", object.Address)
		}
	}
	return addresses, err
}

func (s *sink) beginObjectPartitions(ctx context.Context, write connector.Write, t *target) (connector.Committer, error) {
	options := SinkOptions{PartitionBy: s.options.PartitionBy, Compression: s.options.Compression}
	o, err := beginObjectFolder(ctx, PartSink{Path: s.path, Format: s.format, Options: options}, write)
	if err != nil {
		return nil, err
	}
	o.plan = func([]string) (old, markers []string, err error) {
		old, err = o.contents("", func(name string) bool { return strings.HasPrefix(name, "part-") })
		if err == nil && len(old) > 0 && !t.overwrite {
			err = fs.ErrExist
		}
		return old, nil, t.explain(err)
	}
	if _, _, err := o.plan(nil); err != nil {
		return nil, err
	}
	return o, nil
}

func (s *tableSink) beginObjects(ctx context.Context, write connector.Write) (connector.Committer, error) {
	o, err := beginObjectFolder(ctx, s.Parts(SinkOptions{}), write)
	if err != nil {
		return nil, err
	}
	o.plan = func(written []string) (old, markers []string, err error) {
		if len(s.Partition) == len(s.PartitionKeys) {
			written = append(written, s.withNullName(s.staticFolder()))
		}
		slices.Sort(written)
		for _, folder := range slices.Compact(written) {
			if s.SuccessFile != "" {
				markers = append(markers, folder+s.SuccessFile)
			}
			if s.Overwrite {
				replaced, err := o.contents(folder, func(string) bool { return true })
				if err != nil {
					return nil, nil, o.explain(err)
				}
				old = append(old, replaced...)
			}
		}
		return old, markers, nil
	}
	if _, _, err := o.plan(nil); err != nil {
		return nil, err
	}
	return o, nil
}

func (o *objectFolder) Prepare() (err error) {
	written := make([]string, len(o.closed))
	for i, part := range o.closed {
		written[i], _ = path.Split(part.Name)
	}
	if o.old, o.markers, err = o.plan(written); len(written)+len(o.markers) == 0 {
		o.markers = []string{emptyMarker}
	}
	return err
}

func (o *objectFolder) Commit() error {
	if err := o.partOutput.Commit(); err != nil {
		return errors.Join(err, o.Abort())
	}
	o.closed = nil // from here on they may be the only copy
	ctx, store := context.WithoutCancel(o.ctx), o.folder.store
	for _, address := range o.old {
		if err := store.Remove(ctx, address); err != nil {
			return o.explain(fmt.Errorf("the new files are in place, but so is %s, which they replace: %w", address, err))
		}
	}
	for _, name := range o.markers {
		pending, err := store.Start(ctx, o.folder.folder+name).Finish()
		if err == nil {
			err = store.Complete(ctx, pending, true)
		}
		if err != nil {
			return o.explain(err)
		}
	}
	return nil
}
