package main

import (
	"fmt"
	"go/types"
	"strings"
)

// describe returns one line for each thing about a name that a caller may rely
// on. A compatible change only adds lines.
func describe(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, typeText(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		return describeType(name, types.Unalias(object.Type()))
	default:
		return []string{name + " " + typeText(object.Type())}
	}
}

func describeType(name string, t types.Type) []string {
	var lines []string
	if types.Comparable(t) {
		lines = append(lines, name+" is comparable")
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), typeText(field.Type())))
			}
		}
	case *types.Interface:
		// One more method would break every implementation, so they share one line.
		return append(lines, fmt.Sprintf("interface %s %q", name, methodsOf(t)))
	default:
		lines = append(lines, fmt.Sprintf("type %s %s", name, typeText(underlying)))
	}
	for _, method := range methodsOf(t) {
		lines = append(lines, fmt.Sprintf("method %s.%s", name, method))
	}
	for _, method := range methodsOf(types.NewPointer(t)) {
		lines = append(lines, fmt.Sprintf("method (*%s).%s", name, method))
	}
	return lines
}

func methodsOf(t types.Type) []string {
	var methods []string
	for method := range types.NewMethodSet(t).Methods() {
		if method.Obj().Exported() {
			methods = append(methods, method.Obj().Name()+" "+typeText(method.Type()))
		}
	}
	return methods
}

// typeText leaves out what does not matter to a caller: the names of parameters,
// and which of our packages declares a type.
func typeText(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		pkg := t.Obj().Pkg()
		if pkg == nil || !strings.HasPrefix(pkg.Path(), module) {
			return t.String()
		}
		if !t.Obj().Exported() {
			return "(unexported)"
		}
		return t.Obj().Name()
	case *types.Pointer:
		return "*" + typeText(t.Elem())
	case *types.Slice:
		return "[]" + typeText(t.Elem())
	case *types.Map:
		return "map[" + typeText(t.Key()) + "]" + typeText(t.Elem())
	case *types.Signature:
		parameters := tupleText(t.Params())
		if t.Variadic() {
			parameters += "..."
		}
		return "func(" + parameters + ") (" + tupleText(t.Results()) + ")"
	default:
		return t.String()
	}
}

func tupleText(tuple *types.Tuple) string {
	var texts []string
	for variable := range tuple.Variables() {
		texts = append(texts, typeText(variable.Type()))
	}
	return strings.Join(texts, ", ")
}
