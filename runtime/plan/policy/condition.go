package policy

// truth is ordered, so that min is "and" and max is "or".
type truth int

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// condition compares the argument at a path with an operand.
type condition struct {
	path     []string
	operator string
	operand  scalar
}

func (c condition) ordered() bool { return c.operator != "=" && c.operator != "!=" }

// test answers unknown wherever a tool might read the argument otherwise than
// we do. Nothing is converted: "500" is neither more than 100 nor less.
func (c condition) test(args *value) truth {
	arg := args.at(c.path)
	switch {
	case arg.kind == opaque:
		return unknown
	case arg.kind == null && c.operand.kind == null:
		return truthOf(c.operator == "=")
	case arg.kind == missing || arg.kind == null:
		if c.operator == "=" {
			return no
		}
		return unknown
	case c.operand.kind == null:
		return truthOf(c.operator == "!=")
	case arg.kind != c.operand.kind:
		return unknown
	case arg.kind != number:
		return truthOf((arg.text == c.operand.text) == (c.operator == "="))
	}
	order := arg.number.compare(c.operand.number)
	switch {
	case order < 0:
		return truthOf(c.operator == "<" || c.operator == "<=" || c.operator == "!=")
	case order > 0:
		return truthOf(c.operator == ">" || c.operator == ">=" || c.operator == "!=")
	}
	return truthOf(c.operator == "=" || c.operator == "<=" || c.operator == ">=")
}

type kind int

const (
	opaque kind = iota // unreadable, or open to more than one reading
	missing
	null
	boolean
	number
	text
	compound // an object or an array
)

type scalar struct {
	kind   kind
	text   string // of a text or a boolean
	number decimal
}

// bare reads a value that has no quotes.
func bare(word string) scalar {
	switch word {
	case "null":
		return scalar{kind: null}
	case "true", "false":
		return scalar{kind: boolean, text: word}
	}
	if d, ok := parseDecimal(word); ok {
		return scalar{kind: number, number: d}
	}
	return scalar{kind: text, text: word}
}
