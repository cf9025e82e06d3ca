package main

import (
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// list returns a sorted line for each feature of the packages. declare reads them.
func list(packages []*types.Package) (lines []string) {
	for _, pkg := range packages {
		l := lister{pkg: pkg, imports: map[string]*types.Package{}, listed: map[string]bool{}}
		l.add("package %s", pkg.Name())
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				l.object(object)
			}
		}
		lines = append(lines, l.lines...)
	}
	slices.Sort(lines)
	return lines
}

type lister struct {
	pkg     *types.Package
	imports map[string]*types.Package // by the name that the lines use
	listed  map[string]bool           // the unexported types, which are listed once a feature mentions them
	lines   []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, "pkg "+strings.TrimPrefix(l.pkg.Path(), module+"/")+", "+fmt.Sprintf(format, args...))
}

func (l *lister) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		declared := object.Name()
		if basic, ok := object.Type().(*types.Basic); !ok || basic.Info()&types.IsUntyped == 0 {
			declared += " " + l.text(object.Type())
		}
		l.add("const %s = %s", declared, object.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", object.Name(), l.text(object.Type()))
	case *types.Func:
		l.add("func %s%s", object.Name(), l.signature(object.Type()))
	case *types.TypeName:
		switch t := object.Type().(type) {
		case *types.Alias:
			l.add("type %s%s = %s", object.Name(), l.parameters(t.TypeParams()), l.text(t.Rhs()))
			l.aliased(object.Name(), types.Unalias(t))
		case *types.Named:
			l.named(t)
		}
	}
}

// aliased shows the members of a type that only its alias makes public. apidiff does not compare those.
func (l *lister) aliased(name string, t types.Type) {
	named, ok := t.(*types.Named)
	if !ok || named.Obj().Pkg() == nil || !strings.HasPrefix(named.Obj().Pkg().Path(), module) || isPromised(named.Obj().Pkg().Path()) {
		return
	}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() {
				l.add("aliased %s, %s %s", name, field.Name(), l.text(field.Type()))
			}
		}
	}
	for _, method := range methods(named) {
		l.add("aliased %s, %s%s", name, method.Obj().Name(), l.signature(method.Type()))
	}
}

func (l *lister) named(t *types.Named) {
	head := "type " + t.Obj().Name() + l.parameters(t.TypeParams())
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		l.contract(head, underlying)
		return
	case *types.Struct:
		l.structure(head+" struct", underlying)
	default:
		l.add("%s %s", head, l.text(underlying))
	}
	receiver := withOwnParameters(t)
	byValue := types.NewMethodSet(receiver)
	for _, method := range methods(receiver) {
		star := "*"
		if byValue.Lookup(nil, method.Obj().Name()) != nil {
			star = ""
		}
		l.add("method (%s%s) %s%s", star, t.Obj().Name()+arguments(t.TypeParams()), method.Obj().Name(), l.signature(method.Type()))
	}
}

func (l *lister) structure(head string, t *types.Struct) {
	l.add("%s", head)
	if types.Comparable(t) {
		l.add("%s, comparable", head)
	}
	for field := range t.Fields() {
		switch {
		case field.Embedded() && (field.Exported() || hasExportedFields(field.Type())):
			l.add("%s, embedded %s", head, l.text(field.Type()))
		case field.Exported():
			l.add("%s, %s %s", head, field.Name(), l.text(field.Type()))
		}
	}
}

func (l *lister) contract(head string, t *types.Interface) {
	if !t.IsMethodSet() {
		l.add("%s %s", head, l.text(t))
		return
	}
	l.add("%s interface", head)
	for method := range t.Methods() {
		if method.Exported() {
			l.add("%s interface, %s%s", head, method.Name(), l.signature(method.Type()))
		} else { // its name tells which other interfaces this one implements
			l.add("%s interface, unexported %s()", head, method.Name())
		}
	}
}

func hasExportedFields(t types.Type) bool {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool {
		return f.Exported() || f.Embedded() && hasExportedFields(f.Type())
	})
}

// methods returns the exported methods of a type and its pointer, with those that embedding promotes.
func methods(t types.Type) []*types.Selection {
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	return slices.DeleteFunc(slices.Collect(types.NewMethodSet(t).Methods()), func(m *types.Selection) bool { return !m.Obj().Exported() })
}

// withOwnParameters instantiates a generic type, so that all its methods call the parameters by the type's names for them.
func withOwnParameters(t *types.Named) types.Type {
	var own []types.Type
	for parameter := range t.TypeParams().TypeParams() {
		own = append(own, parameter)
	}
	if own == nil {
		return t
	}
	instance, _ := types.Instantiate(nil, t, own, false) // only validation fails
	return instance
}

func (l *lister) parameters(list *types.TypeParamList) string {
	return bracketed(list, func(p *types.TypeParam) string { return p.Obj().Name() + " " + l.text(p.Constraint()) })
}

func arguments(list *types.TypeParamList) string {
	return bracketed(list, func(p *types.TypeParam) string { return p.Obj().Name() })
}

func bracketed(list *types.TypeParamList, text func(*types.TypeParam) string) string {
	var texts []string
	for parameter := range list.TypeParams() {
		texts = append(texts, text(parameter))
	}
	if texts == nil {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// signature leaves out the names of parameters and results, which are no part of the API.
func (l *lister) signature(t types.Type) string {
	s := t.(*types.Signature)
	params, results := l.tuple(s.Params()), l.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	returned := strings.Join(results, ", ")
	if len(results) > 1 {
		returned = "(" + returned + ")"
	}
	return strings.TrimSpace(l.parameters(s.TypeParams()) + "(" + strings.Join(params, ", ") + ") " + returned)
}

func (l *lister) tuple(t *types.Tuple) (texts []string) {
	for variable := range t.Variables() {
		texts = append(texts, l.text(variable.Type()))
	}
	return texts
}

// ownName finds what qualifier has marked.
var ownName = regexp.MustCompile(`·\.(\w+)`)

// text returns a type as source, and lists the imports and unexported types that it needs.
func (l *lister) text(t types.Type) string {
	return ownName.ReplaceAllStringFunc(types.TypeString(t, l.qualifier), func(marked string) string {
		name := strings.TrimPrefix(marked, "·.")
		if object := l.pkg.Scope().Lookup(name); !object.Exported() && !l.listed[name] {
			l.listed[name] = true
			l.object(object)
		}
		return name
	})
}

func (l *lister) qualifier(pkg *types.Package) string {
	if pkg == l.pkg {
		return "·"
	}
	name := pkg.Name()
	for twin := 2; l.imports[name] != nil && l.imports[name] != pkg; twin++ {
		name = fmt.Sprint(pkg.Name(), twin)
	}
	if l.imports[name] == nil {
		l.imports[name] = pkg
		l.add("import %s %q", name, pkg.Path())
	}
	return name
}
