package csvio

import (
	"context"
	"errors"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

func (f *format) Infer(context.Context, []connector.File) (vector.Schema, error) {
	return nil, errors.ErrUnsupported
}

func (f *format) Splits(context.Context, connector.File, vector.Schema, connector.Scan) ([]connector.Split, error) {
	return nil, errors.ErrUnsupported
}
