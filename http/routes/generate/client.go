package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/routes"
)

// queryBuilders say how the client's request takes each type that stands for several parameters of the query.
var queryBuilders = map[string]string{
	"protocol.Page":       `.paged("after", %[1]s.After, %[1]s.Limit)`,
	"protocol.PageBack":   `.paged("before", %[1]s.Before, %[1]s.Limit)`,
	"protocol.Selection":  `.selecting(%s)`,
	"protocol.EventQuery": `.filtering(%s)`,
}

// clientRequest is a method's parameters, sorted by where in the request they go.
type clientRequest struct {
	subject  *param   // the agent or the target
	segments []string // the rest of the path's, in order
	fields   []string // of the body, as entries of a map
	calls    []string // on the client's request, for the query and the body
}

func clientBody(m method) (string, error) {
	var r clientRequest
	for _, p := range m.params {
		if err := r.place(m.op, p); err != nil {
			return "", err
		}
	}
	start, err := r.path(m.op)
	if err != nil {
		return "", err
	}
	if r.fields != nil {
		r.calls = append(r.calls, ".sending(map[string]any{"+strings.Join(r.fields, ", ")+"})")
	}
	if m.op.Slow {
		r.calls = append(r.calls, ".waiting(handoverTime)")
	}
	if m.op.Once {
		r.calls = append(r.calls, ".onlyOnce()")
	}
	code := "r := " + start + strings.Join(r.calls, "") + "\n"
	if len(code)+len("    ") > width {
		code = "r := " + start + "\nr" + strings.Join(r.calls, "") + "\n"
	}
	answer, err := readAnswer(m)
	return code + answer, err
}

// place finds where a parameter goes: by its type, then by its name, and any other string in the path.
func (r *clientRequest) place(op *routes.Operation, p param) error {
	body, _ := op.Bodies()
	inQuery := slices.ContainsFunc(op.Params, func(q routes.Param) bool {
		return q.Name == p.name && !q.Header && !q.InPath
	})
	switch key := jsonKey(body, p.name); {
	case r.subject == nil && strings.Contains(op.Route, " A") &&
		(p.kind == "protocol.AgentID" || p.kind == "protocol.Target"):
		r.subject = &p
	case queryBuilders[p.kind] != "":
		r.calls = append(r.calls, fmt.Sprintf(queryBuilders[p.kind], p.name))
	case body != nil && body.String() == p.kind:
		r.calls = append(r.calls, ".sending("+p.name+")")
	case key != "" && !strings.Contains(op.Route, "{"+p.name+"}"):
		r.fields = append(r.fields, fmt.Sprintf("%q: %s", key, p.name))
	case p.kind == "string" && inQuery:
		r.calls = append(r.calls, fmt.Sprintf(".with(%q, %s)", p.name, p.name))
	case p.kind == "string":
		r.segments = append(r.segments, p.name)
	default:
		return fmt.Errorf("the parameter %s has no place in the request", p.name)
	}
	return nil
}

// jsonKey returns the key of the body's field that has the parameter's name, or "".
func jsonKey(body reflect.Type, name string) string {
	if body == nil || body.Kind() != reflect.Struct {
		return ""
	}
	field, _ := body.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// path returns the expression that begins the request and fills in its path.
func (r *clientRequest) path(op *routes.Operation) (string, error) {
	_, path, _ := strings.Cut(op.Route, " ")
	path, ofAgent := strings.CutPrefix(path, "A")
	parts := strings.Split(path, "/{")
	if len(parts)-1 != len(r.segments) || ofAgent != (r.subject != nil) {
		return "", fmt.Errorf("the parameters %v do not match the path of %s", r.segments, op.Route)
	}
	var code string
	switch {
	case !ofAgent:
		code = fmt.Sprintf("route(%q, %q)", op.Method(), parts[0])
	case r.subject.kind == "protocol.Target":
		code = fmt.Sprintf("onTarget(%q, %s, %q)", op.Method(), r.subject.name, parts[0])
	default:
		code = fmt.Sprintf("onAgent(%q, %s, %q)", op.Method(), r.subject.name, parts[0])
	}
	for i, name := range r.segments {
		segment, suffix, _ := strings.Cut(parts[i+1], "}")
		if segment != name && strings.Contains(path, "{"+name+"}") {
			return "", fmt.Errorf("the parameters %v are not in the order of %s", r.segments, op.Route)
		}
		code += fmt.Sprintf(".named(%q, %s, %q)", name, name, suffix)
	}
	return code, nil
}

// readAnswer returns the statements that send r, and return the response or its only field.
func readAnswer(m method) (string, error) {
	_, response := m.op.Bodies()
	switch {
	case m.op.Takes != "" || m.op.Gives != "":
		return "", errors.New("a body is not JSON")
	case len(m.results) == 1:
		return "return c.do(ctx, r, nil)", nil
	case len(m.results) == 2 && response != nil:
		if response.String() == m.results[0] {
			return fmt.Sprintf("return fetch[%s](ctx, c, r)", m.results[0]), nil
		}
		if response.Kind() == reflect.Struct && response.NumField() == 1 {
			field := response.Field(0)
			return fmt.Sprintf("out, err := fetch[struct{ %s %s `json:%q` }](ctx, c, r)\nreturn out.%[1]s, err",
				field.Name, m.results[0], jsonKey(response, field.Name)), nil
		}
	}
	return "", errors.New("the result is neither the response nor its only field")
}
