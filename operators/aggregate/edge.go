package aggregate

import "github.com/millrace/millrace/vector"

// edge keeps the first or the last value that is not NULL.
type edge struct {
	*pick
	last bool
}

func defineEdge(name string, arg vector.Field, keyed bool) definition {
	d := definePick(firstRow, derived(name, arg, arg.Type), 0, keyed)
	open := d.open
	d.open = func(r *resources, at int) function { return edge{open(r, at).(*pick), name == "last"} }
	return d
}

func (f edge) merge(g groups, state columns) error { return f.add(g, state) }

func (f edge) add(g groups, args columns) error {
	for i, id := range g.ids {
		if valid := vector.Bitmap(g.row(id, f.at)); (f.last || !valid.Get(0)) && !args[0].IsNull(i) {
			valid.Set(0)
			f.cells[0].store(g, id, args[0], i)
		}
	}
	return nil
}
